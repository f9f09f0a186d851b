"""The software ECU: `python -m firmware_stubs --interface socketcan --channel vcan0`."""

import argparse
import sys
from contextlib import suppress

# python-can loads asammdf if it is installed, which takes longer than all the rest.
sys.modules.setdefault("asammdf", None)  # type: ignore[arg-type]

import can

from firmware_stubs.arbiter import FUNCTIONS, Arbiter
from firmware_stubs.calibration import load_calibration
from firmware_stubs.node import Node


def main() -> None:
    parser = argparse.ArgumentParser("python -m firmware_stubs", description="The software ECU.")
    parser.add_argument(
        "-i", "--interface", help="any python-can interface; default $CAN_INTERFACE"
    )
    parser.add_argument("-c", "--channel", help="default $CAN_CHANNEL")
    parser.add_argument("-b", "--bitrate", type=int, help="default $CAN_BITRATE")
    parser.add_argument("--functions", default=",".join(FUNCTIONS), help="default %(default)s")
    parser.add_argument("--calibration", default="sedan", help="a shipped one's name, or a file")
    options = parser.parse_args()
    functions = set(filter(None, options.functions.split(",")))
    if unknown := functions - set(FUNCTIONS):
        parser.error(f"no function is called {min(unknown)}; choose from {', '.join(FUNCTIONS)}")
    try:
        calibration = load_calibration(options.calibration)
    except (OSError, ValueError) as error:
        parser.exit(2, f"calibration {options.calibration}: {getattr(error, 'strerror', error)}\n")
    given = {key: getattr(options, key) for key in ("interface", "channel", "bitrate")}
    try:
        with can.Bus(**{key: value for key, value in given.items() if value}) as bus:
            Node(bus, lambda wire: Arbiter(wire, calibration, functions)).run()
    except (can.CanError, OSError, ValueError) as error:
        parser.exit(3, f"the bus failed: {error}\n")


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        main()
