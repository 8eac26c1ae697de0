"""A token's checkpoints: small values that are stored with a batch, so that a relay knows what it has carried."""

from ._answer import NO_CONTENT
from ._push import encode_checkpoint
from ._records import Checkpoint, CheckpointPage, load
from ._subject import in_path
from ._transport import Call, Repeat, Transport


class Checkpoints:
    _transport: Transport

    async def checkpoint(self, name: str, *, token: str | None = None) -> Checkpoint:
        """Reads a checkpoint. One that does not exist has version 0. An admin may name another `token`, by its id."""
        call = Call("GET", f"/v1/checkpoints/{in_path(name)}", expect="version", query={"token": token})
        return load(Checkpoint, await self._transport.call(call))

    async def set_checkpoint(self, checkpoint: Checkpoint) -> None:
        """Stores a value with no messages, or raises `changed` unless `version` is still the stored one."""
        body = encode_checkpoint(checkpoint, named=False)
        path = f"/v1/checkpoints/{in_path(checkpoint.name)}"
        await self._transport.call(Call("PUT", path, body, expect=NO_CONTENT, repeat=Repeat.IF_UNAPPLIED))

    async def delete_checkpoint(self, name: str, *, token: str | None = None) -> None:
        call = Call("DELETE", f"/v1/checkpoints/{in_path(name)}", expect=NO_CONTENT, query={"token": token})
        await self._transport.call(call)

    async def checkpoints(self, *, after: str | None = None, max: int = 100) -> CheckpointPage:
        """Lists the checkpoints of all tokens, for an admin."""
        call = Call("GET", "/v1/checkpoints", expect="checkpoints", query={"after": after, "max": max})
        return load(CheckpointPage, await self._transport.call(call))
