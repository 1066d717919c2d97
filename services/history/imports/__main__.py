"""The staging process: a pickled order on standard input; what it found, or the complaint, on standard output."""

import gc
import pickle
import sys
import tempfile
from pathlib import Path

from policy.model.errors import Expected
from services.history.imports.staging import STAGED_FILE, stage

gc.disable()  # Millions of objects, no cycles, and a short life.
order = pickle.load(sys.stdin.buffer)
try:
    with order.source.open("rb") as file:
        outcome: object = stage(file, order, Path(tempfile.gettempdir(), STAGED_FILE))
except Expected as error:
    outcome = error
pickle.dump(outcome, sys.stdout.buffer)
