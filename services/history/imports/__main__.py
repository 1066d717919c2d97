"""The staging process: a pickled request on standard input; what it found, or the error, on standard output."""

import gc
import pickle
import sys
import tempfile
from pathlib import Path

from policy.model.errors import Expected
from services.history.imports.staging import STAGED_FILE, stage

gc.disable()  # Millions of objects, no cycles, and a short life.
request = pickle.load(sys.stdin.buffer)
try:
    with request.source.open("rb") as file:
        outcome: object = stage(file, request, Path(tempfile.gettempdir(), STAGED_FILE))
except Expected as error:
    outcome = error
pickle.dump(outcome, sys.stdout.buffer)
