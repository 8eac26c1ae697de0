"""Carries out the motor's queued commands, and keeps its state for the screens."""

import busq

RPM_PER_STEP = 50
SECONDS_PER_STEP = 0.2


def main() -> None:
    with busq.Client() as client:

        def start_motor(command: busq.LockedMessage) -> None:
            # A real connector would write to the drive here. The command is deleted once this returns.
            rpm = command.payload["rpm"]
            for speed in range(0, rpm, RPM_PER_STEP):
                command.progress({"percent": 100 * speed // rpm})
                if command.wait_for_stop(SECONDS_PER_STEP):
                    client.push("motor.state", {"rpm": 0})
                    command.raise_if_stopped()
            client.push("motor.state", {"rpm": rpm})
            print(f"started the motor at {rpm} rpm", flush=True)

        client.work("commands.motor", start_motor).run()


if __name__ == "__main__":
    main()
