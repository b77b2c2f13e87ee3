"""Any linear Kalman filter, whose measurements are to be scheduled. See `docs/scheduling.md`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .....controller import Command, InputError
from .....controller.design import Plant
from .....controller.jit import Random, slot_within
from .....controller.kalman import Filter, independent_rows
from .....controller.support import within
from ....engine import COST, BuiltIn, Parameters, State
from . import kernels
from .defaults import Timing, stated_levels, task_defaults
from .description import MAX_BITS, WIDEST_RANGE, Description, Target
from .index_learning import suits_lanes, takes_turns, work_of
from .kernels import VARIANCE_FLOOR
from .learning import MOST_AGES
from .observability import Unobservable, check_observable
from .replay import Replay
from .sensor import Sensor, ShortName

__all__ = [
    "MAX_BITS",
    "MOST_AGES",
    "VARIANCE_FLOOR",
    "WIDEST_RANGE",
    "Description",
    "Kalman",
    "Replay",
    "Sensor",
    "ShortName",
    "Target",
    "Timing",
    "Unobservable",
    "kernels",
    "model_for",
    "takes_turns",
    "work_of",
]


_FEWEST_NUMBERS = 4  # sensors; the levels 0 to 3 may well be the subsets of two


@dataclass(kw_only=True, eq=False)
class Kalman(BuiltIn):
    implied: Mapping[str, Any] = field(default_factory=dict)  # by the rest of the task, for [plant]

    def parse(
        self,
        table: Mapping[str, Any],
        changes: Mapping[str, Any] | None = None,
        within: str = "plant",
    ) -> Parameters:
        return super().parse({**self.implied, **table}, changes, within)

    def slot_of(self, name: str) -> int:
        return int(name) if name.isdecimal() else super().slot_of(name)

    def targets_of(self, nominal: Mapping[str, Any]) -> list[Target]:
        """One for each sensor if they are independent, and else none."""
        return self.described(nominal).split()

    def described(self, nominal: Mapping[str, Any]) -> Description:
        return Description.model_construct(**nominal)

    def outputs_of(self, nominal: Mapping[str, Any]) -> Mapping[str, str]:
        given = self.described(nominal)
        names = [COST, "budget_left", "steps_left", "budget_per_step", *given.variance_names]
        extras = [signal["name"] for signal in given.extra_signals]
        return dict.fromkeys([*names, *self.tallies_of(nominal), *extras], "")

    def tallies_of(self, nominal: Mapping[str, Any]) -> tuple[str, ...]:
        return tuple(f"{name}_uses" for name in self.described(nominal).sensor_names)

    def new_state(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> kernels.Tracker:
        given = self.described(nominal)
        targets = self.targets_of(nominal)
        meters = [_meter(it.filter.sensors[0], block, False) for block, it in enumerate(targets)]
        return kernels.Tracker(
            blocks=[*map(_block, targets or [Target(np.arange(len(given.A)), given)])],
            final_delay_steps=given.final_delay_steps,
            meters=meters or [_meter(it, 0, given.whole_covariance) for it in given.sensors],
            is_numbered=given.is_numbered,
            has_correlations=given.whole_covariance,
            has_one_sensor=len(given.sensors) == 1,
            budget=given.budget or 0.0,
            last_step=steps * given.has_end,
            P0_scale=given.P0_scale,
            W_scale=given.W_scale,
            knows_start=given.knows_start,
            outage_steps=given.outage_steps,
        )

    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        plant = super().new_plant(nominal, period_s, steps)
        return plant if suits_lanes(self.described(nominal)) else plant._replace(layout=None)

    def check_command(self, nominal: Mapping[str, Any], index: int, command: Command) -> None:
        super().check_command(nominal, index, command)
        if (
            command.levels
            and command.prices
            and nominal["budget"]
            and min(command.prices[1:]) > nominal["budget"]
        ):
            raise InputError(f"a budget of {nominal['budget']:g} pays for no measurement")
        only, *others = nominal["sensors"]
        if only.warm_up_steps and not others and command.levels != (0, 1):
            raise InputError("a sensor with a warm-up is on or off, so it needs the levels 0 and 1")
        _check_levels(self.described(nominal), command)

    def check_learnable(self, nominal: Mapping[str, Any], commands: Sequence[Command]) -> None:
        given, targets = self.described(nominal), self.targets_of(nominal)
        allowed = {index for level in commands[0].levels or () for index in given.sensors_in(level)}
        if not targets:
            indices = sorted(allowed) if len(given.sensors) > 1 else [0]
            check_observable(given, [given.sensors[index] for index in indices])
        for index, target in enumerate(targets):
            with within(f"target {target.filter.sensor_names[0]}"):
                check_observable(target.filter, target.filter.sensors if index in allowed else ())

    def task_defaults(self, parameters: Parameters, given: Mapping[str, Any]) -> dict[str, Any]:
        nominal = parameters.nominal
        return task_defaults(self.described(nominal), parameters, given, self.targets_of(nominal))


def _check_levels(given: Description, command: Command) -> None:
    count, levels = len(given.sensors), set(command.levels or [-1])
    if given.is_numbered and levels - {0} != {*range(1, count + 1)}:
        raise InputError(
            f"it is the number of one of the {count} sensors, so it needs the levels 1 to {count}, "
            "and may have 0 for none; leave them out to have all"
        )
    if count > 1 and not (given.is_numbered or levels <= {*range(2**count)}):
        raise InputError(
            f"with several sensors, it needs levels from 0 to {2**count - 1}: add 1 for the "
            "first sensor, 2 for the second, 4 for the third"
        )


def _symmetric(matrix: Any) -> np.ndarray:
    return (np.array(matrix) + np.transpose(matrix)) / 2


def _block(target: Target) -> kernels.Block:
    given = target.filter
    noise, start = _symmetric(given.W), _symmetric(given.P0)
    return kernels.Block(
        kalman=Filter.starting_at(np.zeros(len(start)), start),
        states=target.states,
        transition=np.array(given.A),
        given_noise=noise,
        given_start=start,
        weight=np.array(given.L or np.empty((0, 0))),
        final_weight=np.array(given.final_weight or np.empty((0, 0))),
        noise=noise,
    )


def _meter(sensor: Sensor, block: int, is_reported: bool) -> kernels.Meter:
    _, rows, variances = independent_rows(np.array(sensor.C), np.array(sensor.R))
    return kernels.Meter(
        block=block,
        misses=Random(),
        rows=rows,
        variances=variances,
        reported_rows=np.array(sensor.C) if is_reported else rows[:0],
        cost=sensor.cost,
        miss=sensor.miss,
        warm_up_steps=sensor.warm_up_steps,
        warm_up_cost=sensor.warm_up_cost,
        has_outages=sensor.outage_fraction > 0,
        outage_fraction=sensor.outage_fraction,
        failure_chance=sensor.failure_chance,
        recovery_chance=sensor.recovery_chance,
    )


_ANY_FILTER = Kalman(
    parameters=Description,
    state=kernels.Tracker,
    outputs={COST: ""},
    command_units=("",),
    reset=kernels.reset,
    step=kernels.step,
    command_range=(0.0, np.inf),
    scenario=(
        "A",
        "W",
        "P0",
        "L",
        "final_weight",
        "sensors",
        "targets",
        "states",
        "budget",
        "knows_start",
        "outage_steps",
    ),
)


def model_for(given: Mapping[str, Any], folder: Path | None) -> Kalman:
    """Its state is the covariance within each block, and what it has spent."""
    model = _ANY_FILTER
    nominal = model.parse(given["plant"]).nominal
    if _has_numbers_for_levels(given, len(nominal["sensors"])) and model.targets_of(nominal):
        model = replace(model, implied={"numbered": True})
    tracker = model.new_state(nominal, 1.0, 1)
    states = {
        f"covariance_{row + 1}_{column + 1}": State(f"{slot}")
        for block in tracker.blocks
        for slot, (row, column) in enumerate(
            product(block.states, repeat=2), slot_within(tracker.memory, block.kalman.covariance)
        )
    }
    return replace(model, states=states | {"spent": State("spent")})


def _has_numbers_for_levels(given: Mapping[str, Any], sensors: int) -> bool:
    """As bit masks, these would never ask for the last sensors."""
    numbers = [*range(sensors + 1)]
    return sensors >= _FEWEST_NUMBERS and stated_levels(given) in (numbers, numbers[1:])
