"""The guard's states, and every way from one to another."""

from enum import Enum, auto


class State(Enum):
    STARTING = auto()  # no steady stream yet: the board may be booting
    WAITING = auto()  # for the rate to be measured, and the signals to stay ready
    ENABLING = auto()  # on_arm is due or sent, and the drive has yet to report that it is on
    LIVE = auto()  # any command within its range passes
    FALLEN = auto()  # it was live, and passed a limit that it is allowed to survive
    RECOVERING = auto()  # small commands pass, to bring it back from that limit
    STOPPED = auto()


class Event(Enum):
    STREAMING = auto()
    READY = auto()  # all holds that can hold before the drive is enabled
    ENABLED = auto()  # all holds
    FALL = auto()
    STANDSTILL = auto()
    RECOVERED = auto()
    STOP = auto()


# An event that is not listed for a state leaves it as it is. Nothing leads out of STOPPED.
TRANSITIONS: dict[tuple[State, Event], State] = {
    (State.STARTING, Event.STREAMING): State.WAITING,
    (State.WAITING, Event.READY): State.ENABLING,
    (State.ENABLING, Event.ENABLED): State.LIVE,
    (State.LIVE, Event.FALL): State.FALLEN,
    (State.FALLEN, Event.ENABLED): State.LIVE,
    (State.FALLEN, Event.STANDSTILL): State.RECOVERING,
    (State.RECOVERING, Event.RECOVERED): State.LIVE,
    **{(state, Event.STOP): State.STOPPED for state in State},
}
