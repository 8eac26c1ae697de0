"""Carries out the motor's queued commands, and tells every open screen the result."""

import busq


def main() -> None:
    with busq.Client() as client:

        def start_motor(command: busq.LockedMessage) -> None:
            # A real connector would write to the drive here. The command is deleted once this returns.
            rpm = command.payload["rpm"]
            screens = client.send("motor.state", {"rpm": rpm}, scope="project")
            print(
                f"started the motor at {rpm} rpm, and told {screens} screens",
                flush=True,
            )

        client.work("commands.motor", start_motor).wait()


if __name__ == "__main__":
    main()
