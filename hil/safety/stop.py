"""How a run on a wire comes to an end."""

from enum import StrEnum


class Reason(StrEnum):
    DURATION = "duration"
    FINISHED = "finished"
    LIMIT = "limit"
    JUMP = "jump"
    STUCK = "stuck"
    SAMPLE_RATE = "sample_rate"
    SILENCE = "silence"
    NOT_READY = "not_ready"
    BAD_COMMAND = "bad_command"
    LINK = "link"
    LOG = "log"
    ERROR = "error"
    INTERRUPTED = "interrupted"


class Stop(Exception):  # noqa: N818 (reaching the duration is no error)
    """Ends a run from wherever its cause is noticed. `signal` names the cause, if only some are."""

    def __init__(self, reason: Reason, detail: str, signal: str = "") -> None:
        super().__init__(detail)
        self.reason = reason
        self.detail = detail
        self.signal = signal
