"""The command's entry point, and the only code that changes `sys.path`."""

import gc
import sys
from pathlib import Path


def main() -> None:
    # A wheel keeps `schema`, `services` and the rest in lib/, where they cannot clash with other packages so named.
    lib = Path(__file__).with_name("lib")
    sys.path.insert(0, str(lib if lib.is_dir() else lib.parents[1]))
    gc.disable()  # Until the command begins. Imports make many objects, and no garbage.
    from allotment import cli

    cli.main()


if __name__ == "__main__":
    main()
