"""What every link offers, and how a run on one comes to an end."""

from collections.abc import Sequence
from enum import StrEnum
from typing import Protocol

Frame = tuple[float, ...]


class Reason(StrEnum):
    DURATION = "duration"
    LIMIT = "limit"
    SAMPLE_RATE = "sample_rate"
    SILENCE = "silence"
    NOT_READY = "not_ready"
    BAD_COMMAND = "bad_command"
    LINK = "link"
    INTERRUPTED = "interrupted"


class Stop(Exception):  # noqa: N818 (reaching the duration is no error)
    """Ends a run from wherever its cause is noticed."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail


class Link(Protocol):
    """An open wire. `receive` and `send` raise Stop if it breaks; neither waits without bound."""

    bad_frames: int

    def receive(self) -> list[Frame]:
        """Every good frame that has arrived, oldest first. It waits a millisecond for one."""
        ...

    def send(self, values: Sequence[float]) -> None: ...

    def hint(self) -> str:
        """What the bad frames suggest is wrong, if there were any."""
        ...

    def close(self) -> None: ...


class Connection(Protocol):
    """Where a link leads."""

    def open(self, incoming: Sequence[str], timeout_s: float) -> Link:
        """A link whose incoming frames hold these values. Raises InputError."""
        ...
