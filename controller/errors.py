"""The error for everything that a user can mend, and how it suggests a name."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """A file, a name or a setting is wrong. The message names the cause; commands exit with 2."""


def unknown(what: str, name: str, known: Iterable[str]) -> InputError:
    """An error for a name that is not among `known`, with the nearest one or else the list."""
    names = list(known)
    near = get_close_matches(name.lower(), names, n=1)
    hint = f"did you mean {near[0]!r}?" if near else f"choose from: {', '.join(names)}"
    return InputError(f"unknown {what} {name!r}; {hint}")


@contextmanager
def within(place: object) -> Iterator[None]:
    """Begin the message of any InputError with where it arose."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
