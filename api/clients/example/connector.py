"""Carries out the motor's queued commands, and keeps its state for the screens."""

import busq


def main() -> None:
    with busq.Client() as client:

        def start_motor(command: busq.LockedMessage) -> None:
            # A real connector would write to the drive here. The command is deleted once this returns.
            rpm = command.payload["rpm"]
            client.push("motor.state", {"rpm": rpm})
            print(f"started the motor at {rpm} rpm", flush=True)

        client.work("commands.motor", start_motor).run()


if __name__ == "__main__":
    main()
