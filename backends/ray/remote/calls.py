"""How the runner reaches a rank: a gang's is an actor, and a driver's is in the runner's own process."""

import time
from collections.abc import Callable
from typing import Any

import ray

Call = Callable[..., Any]
"""Calls a method of one Rank, an actor or a local object, and waits for the answer."""


def actor_call(actor: Any) -> Call:
    def call(method: str, *arguments: object) -> Any:
        while True:
            try:
                return ray.get(getattr(actor, method).remote(*arguments))
            except ray.exceptions.ActorUnavailableError:  # temporary; if it lasts, Ray declares the actor dead
                if method == "start":
                    raise
                time.sleep(1)

    return call


def local_call(local: object) -> Call:
    return lambda method, *arguments: getattr(local, method)(*arguments)
