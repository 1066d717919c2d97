"""Tests wait on conditions, and not on sleeps."""

import time


def until(what, probe, seconds=180):
    began = time.monotonic()
    while not (value := probe()):
        waited = time.monotonic() - began
        assert waited < seconds, f"Not within {seconds} s: {what}"
        # Each probe takes time from the very thing that it waits for.
        time.sleep(min(0.03 + waited / 8, 0.5))
    return value
