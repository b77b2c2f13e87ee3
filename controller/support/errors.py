"""The error for everything that a user can mend, and how it suggests a name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A file, a name or a setting is wrong. The message names the cause; commands exit with 2."""


def unknown(what: str, name: str, known: Iterable[str], most: int | None = None) -> InputError:
    """An error for a name that is not among `known`, with the nearest one or else a list of
    `most` of them."""
    names = list(known)
    by_lower = {item.lower(): item for item in names}
    near = get_close_matches(name.lower(), by_lower, n=1)
    listed = ", ".join(names[:most]) + ", ..." * (names[:most] != names)
    hint = f"did you mean {by_lower[near[0]]!r}?" if near else f"choose from: {listed}"
    return InputError(f"unknown {what} {name!r:.200}; {hint}")


@contextmanager
def within(place: object) -> Iterator[None]:
    """Begin the message of any InputError with where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}".removeprefix(": ")) from None
