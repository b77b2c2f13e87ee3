"""Each sensor of a linear filter at the fixed period, and the offset, that cost least."""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np

from ...controller import InputError
from ...controller.schedule import schedule_agent
from ...controller.schema import Model
from ..baseline import Baseline
from ..plants.kalman.description import Description
from ..task import Purpose, Task

_RANDOM_EPISODES = 64
_PERIOD_FACTOR = 1.15  # between the periods that are tried first
_OFFSETS = 8  # of one period
_ENERGIES = 33  # of a command with a range


class Settings(Model):
    pass


class Beat(NamedTuple):
    """When one sensor measures. A period of 0 is never."""

    period: int
    offset: int
    energy: float

    def __str__(self) -> str:
        if not self.period:
            return "never"
        text = f"every {self.period} steps" if self.period > 1 else "every step"
        text += f" from step {self.offset}" * bool(self.offset)
        return text + f" with an energy of {self.energy:.4g}" * (self.energy != 1)


Plan = tuple[Beat, ...]


def design(task: Task, settings: Settings) -> Baseline:
    if task.model.schema is not Description:
        raise InputError('a fixed period needs a plant with model = "kalman"')
    planner = _Planner(task)
    plan = planner.best_plan()
    names = planner.description.sensor_names
    law = ", ".join(f"{name} {beat}" for name, beat in zip(names, plan, strict=True))
    return Baseline("Fixed-period", law, schedule_agent(planner.commands(plan)))


class _Planner:
    """Improves one sensor's beat at a time, from each sensor alone and from all together."""

    def __init__(self, task: Task) -> None:
        parameters = task.parameters()
        self.description = Description.model_construct(**parameters.nominal)
        self._command, self._steps = task.interface.command, task.file.episode_steps
        self._world = task.world(0, Purpose.DESIGN)
        is_random = self.description.has_misses or parameters.spreads or task.file.imperfections
        self._episodes = _RANDOM_EPISODES if is_random else 1
        self._rank = cache(self._measure)

    def best_plan(self) -> Plan:
        sensors = range(len(self.description.sensors))
        always, never = Beat(1, 0, self._energies()[-1]), Beat(0, 0, 0)
        starts = {tuple(always if s == alone else never for s in sensors) for alone in sensors}
        starts.add(tuple(always for _ in sensors))
        return min(map(self._descend, sorted(starts)), key=self._rank)

    def commands(self, plan: Plan) -> np.ndarray:
        """Where a subset is not among the levels, the highest level below it stands in."""
        commands = np.zeros(self._steps)
        for bit, beat in enumerate(plan):
            if beat.period:
                commands[beat.offset :: beat.period] += beat.energy * 2**bit
        if levels := self._command.levels:
            return np.array(levels)[(np.searchsorted(levels, commands, "right") - 1).clip(min=0)]
        return commands.clip(*self._command.span)

    def _measure(self, plan: Plan) -> tuple[int, float]:
        outcomes = self._world.measure(schedule_agent(self.commands(plan)), self._episodes)
        return outcomes.failures, float(outcomes.cost.mean())

    def _descend(self, plan: Plan) -> Plan:
        while True:
            before = plan
            for sensor, moves in product(range(len(plan)), (self._far_beats, self._near_beats)):
                rivals = [
                    (*plan[:sensor], beat, *plan[sensor + 1 :]) for beat in moves(plan[sensor])
                ]
                plan = min([plan, *rivals], key=self._rank)
            if plan == before:
                return plan

    def _far_beats(self, beat: Beat) -> Iterator[Beat]:
        """Every period, roughly. A short one may want a weaker measurement."""
        yield Beat(0, 0, 0)
        rungs = np.arange(0, np.log(self._steps) + 0.01, np.log(_PERIOD_FACTOR))
        for period in np.unique(np.exp(rungs).round().clip(max=self._steps)).astype(int).tolist():
            for energy in {beat.energy or self._energies()[-1], *self._energies()[::-8]}:
                yield self._within_budget(Beat(period, beat.offset % period, energy))

    def _near_beats(self, beat: Beat) -> Iterator[Beat]:
        if not beat.period:
            return
        reach = beat.period * (_PERIOD_FACTOR - 1) + 1
        changes = {-1, 0, 1, *np.linspace(-reach, reach, 9).round().astype(int).tolist()}
        for period in sorted({max(beat.period + change, 1) for change in changes}):
            for offset in sorted(
                {period * part // _OFFSETS for part in range(_OFFSETS)} | {1 % period, period - 1}
            ):
                yield self._within_budget(Beat(period, offset, beat.energy))
        for energy in self._energies():
            yield self._within_budget(beat._replace(energy=energy))

    def _energies(self) -> list[float]:
        if len(self.description.sensors) > 1:
            return [1.0]
        if self._command.levels:
            return [level for level in self._command.levels if level > 0]
        low, high = self._command.span
        return np.geomspace(max(low, high / 256), high, _ENERGIES).tolist()

    def _within_budget(self, beat: Beat) -> Beat:
        """With a range, the budget is shared out evenly."""
        budget, price = self.description.budget, self.description.price(1)
        if self._command.levels or not (budget and price):
            return beat
        uses = max(len(range(beat.offset, self._steps, beat.period)), 1)
        return beat._replace(energy=min(budget / (price * uses), self._command.span[1]))
