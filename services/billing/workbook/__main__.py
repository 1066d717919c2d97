"""The writing process: pickled parts on standard input, ending with None, and the workbook on standard output."""

import pickle
import sys

from services.billing.workbook.writer import write_workbook

try:
    write_workbook(iter(lambda: pickle.load(sys.stdin.buffer), None), sys.stdout.buffer)
except (EOFError, BrokenPipeError, KeyboardInterrupt):
    sys.exit(1)  # The server has gone.
