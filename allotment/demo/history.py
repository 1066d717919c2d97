"""Two months of invented jobs, as a jobs file. Each is named as a sample."""

import random
from collections.abc import Iterator

from policy.model.units import DAY, HOUR, SECOND, Instant, to_datetime

# Someone who runs one job after another: who, in which project, on what, and the sizes that they use.
_HABITS = (
    ("ada", "detector", "h100", (4, 8, 8)),
    ("chen", "segmentation", "h100", (2, 4, 8)),
    ("bo", "asr", "h100", (4, 8)),
    ("dara", "tts", "a100", (1, 2, 4)),
    ("kai", "grasping", "h100", (2, 4)),
    ("mei", "ranking", "a100", (4, 8)),
    ("noor", "search", "a100", (1, 2, 4)),
)
_SATURDAY = 5


def sample_history(now: Instant) -> str:
    return "\n".join(["id,name,user,project,series,gpus,submitted_at,duration_seconds", *_rows(now)])


def _rows(now: Instant) -> Iterator[str]:
    chance = random.Random(1)
    for user, project, series, sizes in _HABITS:
        start = now - 61 * DAY
        for number in range(1, 10_000):
            is_weekend = to_datetime(start).weekday() >= _SATURDAY
            start += int(chance.expovariate(1 / (9 if is_weekend else 2)) * HOUR)
            seconds = int(min(30, chance.lognormvariate(1.2, 0.9)) * 3600)
            if start + seconds * SECOND >= now:
                break
            name, at = f"sample-{project}-{number}", f"{to_datetime(start):%Y-%m-%dT%H:%M:%SZ}"
            yield f"{name},{name},{user},{project},{series},{chance.choice(sizes)},{at},{seconds}"
            start += seconds * SECOND
