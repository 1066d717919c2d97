"""A file's names of people, projects, teams and series, against those that are known."""

import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from policy.model.errors import Invalid
from policy.model.text import quoted

_MIN_LENGTH_FOR_TYPOS = 5


class Spellings(dict[str, str]):
    """Maps a name to the known one that differs only in case or Unicode form. A new one keeps its first spelling."""

    def __init__(self, kind: str, known: Collection[str]) -> None:
        super().__init__({name: name for name in known})
        self._kind, self._alike = kind, defaultdict[str, list[str]](list)
        for name in known:
            self._alike[_folded(name)].append(name)

    def __missing__(self, name: str) -> str:
        alike = self._alike[_folded(name)]
        if len(alike) > 1:
            raise Invalid(f"the {self._kind} {quoted(name)} could be {' or '.join(map(quoted, sorted(alike)))}.")
        if not alike:
            alike.append(unicodedata.normalize("NFC", name))
        self[name] = alike[0]
        return alike[0]


def near_matches(new: Iterable[str], known: Iterable[str]) -> dict[str, str]:
    """For each new name that may be a typo, the known one: alike but for marks, a mail domain, or one letter."""
    by_form = {form: name for name in sorted(known, reverse=True) for form in _near_forms(name)}
    found = {name: next((by_form[form] for form in _near_forms(name) if form in by_form), None) for name in new}
    return {name: match for name, match in found.items() if match}


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold()


def _near_forms(name: str) -> Iterator[str]:
    bare = "".join(filter(str.isalnum, unicodedata.normalize("NFKD", _folded(name).partition("@")[0])))
    yield bare or name
    # Names with digits, such as user12 and user13, are meant to differ by one character.
    if len(bare) >= _MIN_LENGTH_FOR_TYPOS and bare.isalpha():
        yield from (bare[:at] + bare[at + 1 :] for at in range(len(bare)))
