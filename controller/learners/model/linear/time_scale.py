"""How fast the machine is beside its sampling, which sets the length of episodes and dither."""

from dataclasses import dataclass, replace

import numpy as np

from ..._base import Brief
from ..signals import linear_signals, unrolled

LONGEST_EPISODE = 1000  # steps
_EPISODE_STEPS = 150  # at a pace of 1
_USUAL_PERIOD_S, _MOST_BY_PERIOD = 0.02, 4
_USUAL_CORRELATION = 8  # samples


@dataclass(frozen=True)
class TimeScale:
    brief: Brief
    pace: int  # how many samples it takes for as much to happen as usually does in one

    @classmethod
    def by_period(cls, brief: Brief) -> "TimeScale":
        """A faster rate does not make a machine faster, so above the usual one, durations stay."""
        pace = round(_USUAL_PERIOD_S / brief.interface.period_s)
        return cls(brief, min(max(pace, 1), _MOST_BY_PERIOD))

    @property
    def episode_steps(self) -> int:
        """A machine needs about as long to settle as its references are held."""
        wanted = max(_EPISODE_STEPS * self.pace, *self._holds, 0)
        return min(wanted, self.brief.episode_steps, LONGEST_EPISODE)

    def after(self, trace: np.ndarray) -> "TimeScale":
        """Slower, if the signals of this episode of random commands were."""
        interface = self.brief.interface
        columns = (
            unrolled(s, trace[:, interface.index(s.name)]) for s in linear_signals(interface)
        )
        seen = max(map(_correlation_time, columns)) // _USUAL_CORRELATION
        horizon = min(max(self._holds, default=self.brief.episode_steps), LONGEST_EPISODE)
        return replace(self, pace=max(self.pace, min(seen, horizon // _EPISODE_STEPS)))

    @property
    def _holds(self) -> list[int]:
        interface = self.brief.interface
        holds_s = (item.hold_s for item in interface.references)
        return [round(hold_s / interface.period_s) for hold_s in holds_s if hold_s]


def _correlation_time(values: np.ndarray) -> int:
    """The first lag at which the mean square change reaches the variance."""
    lags, variance = range(1, len(values)), values.var()
    return next((k for k in lags if np.square(values[k:] - values[:-k]).mean() >= variance), 0)
