"""The `allot` command, the environment's settings, and the place where the server is put together."""

import sys
from pathlib import Path

# An installed wheel keeps the other packages in lib/, where their names cannot clash with anyone else's.
_LIB = Path(__file__).parent / "lib"
if _LIB.is_dir():
    sys.path.insert(0, str(_LIB))
