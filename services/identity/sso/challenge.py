import secrets
from dataclasses import dataclass
from typing import Self


@dataclass(frozen=True, slots=True)
class Challenge:
    """What the browser keeps between leaving for the provider and coming back."""

    state: str
    nonce: str
    verifier: str

    @classmethod
    def new(cls) -> Self:
        return cls(secrets.token_urlsafe(16), secrets.token_urlsafe(16), secrets.token_urlsafe(48))
