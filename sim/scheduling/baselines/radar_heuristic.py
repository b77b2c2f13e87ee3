"""The thesis's rules for the radar: pulse as an error nears its limit."""

from typing import Final

from ....controller.jit import Bytes, Floats, kernel
from ....controller.support import Flag, Model, Positive
from ...task import Baseline, Rule, Task

_END_GAME = 1.2  # times the hand-off's altitude
_SURE_ECHO = 1.33  # a received energy that is detected 96 times in 100
# The received energies at which the variances of range and of the first angle reach their floors.
_RANGE_FLOOR, _ANGLE_FLOOR = 100.0, 49.0


class Settings(Model):
    margin: Positive = 0.8  # the fraction of each limit at which it pulses
    continuous: Flag = False


class _Heuristic(Rule):
    pointing_at: Final[int]
    hand_off_at: Final[int]
    range_at: Final[int]
    altitude_at: Final[int]
    cosine_at: Final[int]
    margin: float
    continuous: Final[int]
    end_game_ft: float
    commands_received_energy: Final[int]


def design(task: Task, settings: Settings) -> Baseline:
    index, given = task.interface.index, task.parameters().nominal
    rule = _Heuristic(
        pointing_at=index("pointing_ratio"),
        hand_off_at=index("hand_off_ratio"),
        range_at=index("range_ratio"),
        altitude_at=index("altitude"),
        cosine_at=index("face_cosine") if settings.continuous else 0,
        end_game_ft=_END_GAME * given["hand_off_altitude_ft"],
        commands_received_energy=given["commands_received_energy"],
        **dict(settings),
    )
    law = (
        f"a {'measured' if settings.continuous else 'full'} pulse if pointing_ratio is above "
        f"{rule.margin:g}, or if hand_off_ratio is too, under {rule.end_game_ft:,.0f} ft"
    )
    name = "Continuous heuristic" if settings.continuous else "Discrete heuristic"
    return Baseline(name, law, rule.agent(_observe))


@kernel
def _observe(memory: Bytes, signals: Floats, cost: float, status: int) -> None:
    rule = _Heuristic.at(memory)
    loss = signals[rule.range_at] ** 4  # sent over received energy
    is_straying = signals[rule.pointing_at] > rule.margin
    urgency = (
        signals[rule.hand_off_at] / rule.margin * (signals[rule.altitude_at] < rule.end_game_ft)
    )
    if rule.continuous:
        useful = loss * max(_RANGE_FLOOR, _ANGLE_FLOOR / signals[rule.cosine_at])
        energy = min(max(_SURE_ECHO * loss * is_straying, urgency), useful, 1.0)
    else:
        energy = 1.0 * (is_straying or urgency > 1)
    rule.command = energy / loss if rule.commands_received_energy else energy
