import argparse
import sys

from tests.soak.faults import FAULTS
from tests.soak.run import soak

parser = argparse.ArgumentParser(description="Kill parts of a busy installation, then audit it.")
parser.add_argument("--long", action="store_true", help="25 rounds of faults in place of one")
parser.add_argument("--rounds", type=int)
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

rounds = options.rounds or (25 if options.long else 1)
evidence = soak(options.seed, rounds)
findings = evidence.findings()
print(*findings, sep="\n")
print(f"Seed {options.seed}: {rounds * len(FAULTS)} faults, {len(evidence.jobs)} jobs, {len(findings)} findings.")
print("Attempts by their end:", dict(evidence.endings()))
sys.exit(bool(findings))
