"""From recordings and transcripts to words."""

import argparse
import logging
import os
import sys

from .. import Error

try:
    from . import align, train, transcribe
    from .audio import DataError
except ModuleNotFoundError as missing:
    sys.exit(f"The recipe needs {missing.name}: pip install 'chainlat[recipe]'")


def main() -> None:
    parser = argparse.ArgumentParser("python -m chainlat.recipe", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in {"train": train, "transcribe": transcribe, "align": align}.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    args = parser.parse_args()
    logging.basicConfig(format="%(levelname)s: %(message)s")
    logging.getLogger("chainlat.recipe").setLevel(logging.INFO)
    try:
        args.run(args)
    except BrokenPipeError:
        os._exit(1)  # A normal exit would flush, and fail again.
    except (DataError, Error, OSError) as error:
        sys.exit(f"ERROR: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
