"""A small training loop that loses nothing when it is paused.

    allot submit --project detector --profile demo --resumable -- python3 "$PWD/examples/train.py" --steps 600

It fits a line by gradient descent, and needs no GPU and no library. Where the site sets a `turn`, submit more of these
than there are GPUs: each goes ahead at once, gives way when it has had its turn, and resumes.
"""

import argparse
import json
import os
import random
import signal
import threading
from pathlib import Path

STEP_SECONDS = 0.5
STEPS_PER_CHECKPOINT = 6


def save(checkpoint: Path, state: dict[str, float]) -> None:
    # Written beside it and then renamed, so that a kill in the middle leaves the last one whole.
    draft = checkpoint.with_suffix(".draft")
    draft.write_text(json.dumps(state))
    draft.replace(checkpoint)
    # Tells Allotment that pausing this job now would lose little.
    if report := os.environ.get("ALLOT_CHECKPOINT_FILE"):
        Path(report).touch()


def train_one_step(state: dict[str, float]) -> float:
    x = random.uniform(-1, 1)
    error = state["slope"] * x + state["offset"] - (3 * x + 1 + random.gauss(0, 0.1))
    state["slope"] -= 0.05 * error * x
    state["offset"] -= 0.05 * error
    state["step"] += 1
    return error**2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=60)
    steps = parser.parse_args().steps

    # The handler only takes note: the loop saves between two steps, when the state is consistent.
    paused = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: paused.set())

    rank = os.environ.get("NODE_RANK", "0")
    checkpoint = Path(os.environ.get("ALLOT_RUN_DIR", "."), f"checkpoint-{rank}.json")
    state = {"step": 0.0, "slope": 0.0, "offset": 0.0}
    if checkpoint.exists():
        state = json.loads(checkpoint.read_text())
        print(f"Resumed from step {state['step']:.0f}", flush=True)

    while state["step"] < steps:
        loss = train_one_step(state)
        print(f"step {state['step']:.0f}/{steps}  loss {loss:.4f}", flush=True)
        if paused.wait(STEP_SECONDS):
            save(checkpoint, state)
            print(f"Paused: saved step {state['step']:.0f}", flush=True)
            return
        if state["step"] % STEPS_PER_CHECKPOINT == 0:
            save(checkpoint, state)
    print(f"Done: y = {state['slope']:.2f} x + {state['offset']:.2f}")


if __name__ == "__main__":
    main()
