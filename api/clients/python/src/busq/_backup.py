"""An archive has no length, and a proxy may end one cleanly that its node broke off. So its own framing is followed.

That is the magic, then parts of a length, a record and a running checksum, which `busq restore` checks. The last record
is a version and an empty list.
"""

import asyncio
from collections.abc import AsyncIterator
from typing import BinaryIO

from ._errors import Error

_MAGIC = b"busq archive\n"
_NUMBER_BYTES = 4
_LAST_RECORD_BYTES = 2


async def save_archive(file: BinaryIO, chunks: AsyncIterator[bytes]) -> None:
    unread = bytearray()

    async def fetch() -> bool:
        chunk = await anext(chunks, b"")
        await asyncio.to_thread(file.write, chunk)
        unread.extend(chunk)
        return bool(chunk)

    async def read(length: int) -> bytearray:
        while len(unread) < length:
            if not await fetch():
                raise Error("the backup was cut short", code="outcome_unknown")
        wanted = unread[:length]
        del unread[:length]
        return wanted

    if await read(len(_MAGIC)) != _MAGIC:
        raise Error("the answer does not begin like a backup", code="outcome_unknown")
    while True:
        length = int.from_bytes(await read(_NUMBER_BYTES), "big")
        await read(length + _NUMBER_BYTES)
        if length <= _LAST_RECORD_BYTES:
            break
    if unread or await fetch():
        raise Error("something follows the backup's end", code="outcome_unknown")
