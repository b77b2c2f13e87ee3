"""Bringing a rig to rest between episodes, with the controller that its learner has for that."""

from collections.abc import Callable, Iterator

import numpy as np

from ...controller import Interface
from ...controller.learners import Homing
from ...controller.policy import Agent, frozen_agent
from ...sim.engine import steps_in
from .messages import Tick
from .remote_rig import RemoteRig

_LOOK_S = 0.1  # between two judgements of rest
_LONGEST_WAIT_S, _LONGEST_WAIT_STEPS = 15.0, 150  # whichever is longer


class HomingControl:
    """A rig in lock-step stands still while the learner plans, and is homed afterwards."""

    def __init__(
        self, interface: Interface, rig: RemoteRig, ask: Callable[[], Homing | None]
    ) -> None:
        self._interface, self._rig, self._ask = interface, rig, ask
        self._homing: Homing | None = None
        self._agent: Agent | None = None
        self._samples: dict[int, list[float]] = {}  # by step, since a take-over sends one twice

    def renew(self) -> bool:
        """Ask the learner, whose model may have improved. True if it has a way to rest."""
        self._homing = self._ask()
        self._agent = self._homing and frozen_agent(self._homing.policy)
        return self._homing is not None

    @property
    def is_available(self) -> bool:
        return self._homing is not None

    def take_over(self) -> None:
        """As an episode ends. After a fall it is left for the model that has learned from that."""
        self._samples.clear()
        if self._agent and self._is_live:
            number = self._rig.put_in_control(self._agent, 1)
            for tick in self._rig.ticks():
                if tick.order == number or not tick.is_live:
                    return

    def await_rest(self, may_rearm: bool = True) -> None:
        """Or until that has taken too long, or the run is over."""
        homing, agent, period_s = self._homing, self._agent, self._interface.period_s
        if not (homing and agent):
            return
        recovery = homing.recovery and frozen_agent(homing.recovery) if may_rearm else None
        most = max(steps_in(_LONGEST_WAIT_S, period_s), _LONGEST_WAIT_STEPS)
        look = steps_in(_LOOK_S, period_s)
        while not self._rig.is_over and (may_rearm or self._is_live):
            # What piled up during the plan comes before the first sample of this order.
            number = self._rig.put_in_control(agent, 1, recovery)
            for step, _ in enumerate(self._ticks_of(number, may_rearm)):
                if step and (step - 1) % look == 0:
                    samples = np.array([*self._samples.values()])
                    if homing.is_at_rest(samples) or len(samples) > most:
                        return
                    self._rig.extend(look)

    @property
    def _is_live(self) -> bool:
        return self._rig.newest is not None and self._rig.newest.is_live

    def _ticks_of(self, order: int, may_rearm: bool) -> Iterator[Tick]:
        """Until a fall. It keeps the earlier ones too."""
        has_begun = False
        for tick in self._rig.ticks():
            if not tick.is_live or tick.is_recovering:
                self._samples.clear()
                if has_begun or not may_rearm:
                    return
                continue
            self._samples[tick.steps] = tick.sample(self._interface)
            if tick.order == order:
                has_begun = True
                yield tick
