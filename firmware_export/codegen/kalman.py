"""A scheduler's Kalman filter, as C that follows the policy in its header."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple, Self

import numpy as np

from ...controller import Interface, Policy
from ...controller.kalman import factorise, independent_rows
from ...controller.support import load_toml, within
from ...hil.runtime import on_the_wire
from ...sim.scheduling.plants.kalman import VARIANCE_FLOOR, Description, Sensor
from ...sim.task import Task, task_of
from .c_text import render

_LARGEST_FLOAT32 = float(np.finfo(np.float32).max)


class SensorInC(NamedTuple):
    name: str
    given: Sensor
    first_row: int  # among those of all sensors
    mixing: np.ndarray  # from its readings to ones with independent noise
    rows: np.ndarray
    variances: np.ndarray


@dataclass(frozen=True)
class FilterInC:
    """With the nominal W_scale and P0_scale of its task."""

    task: Task
    interface: Interface  # the policy's, with any watched signals

    @classmethod
    def of(cls, policy: Policy) -> Self | None:
        """None unless the policy schedules a linear filter."""
        match load_toml(policy.origin.task_text):
            case {"plant": {"model": "kalman"}}:
                with within("the policy's task"):
                    task = task_of(policy)
                return cls(task, on_the_wire(policy))
        return None

    @cached_property
    def given(self) -> Description:
        return Description.model_construct(**self.task.parameters().nominal)

    @cached_property
    def sensors(self) -> list[SensorInC]:
        sensors, first_row = [], 0
        for name, sensor in zip(self.given.sensor_names, self.given.sensors, strict=True):
            parts = independent_rows(np.array(sensor.C), np.array(sensor.R))
            sensors.append(SensorInC(name, sensor, first_row, *parts))
            first_row += len(sensor.C)
        return sensors

    @cached_property
    def tables(self) -> dict[str, np.ndarray]:
        """The constants, by their names in C. W = G diag(Q) G', and P0 = G0 diag(Q0) G0'."""
        given = self.given
        directions, variances = factorise(np.array(given.W))
        used = np.argsort(-variances, kind="stable")[: max(np.count_nonzero(variances), 1)]
        start = factorise(given.P0_scale * np.array(given.P0))
        tables = {"A": np.array(given.A), "G": directions[:, used], "Q": variances[used]}
        tables |= {"G0": start[0], "Q0": start[1]}
        tables["H"] = np.vstack([sensor.rows for sensor in self.sensors])
        if given.whole_covariance:
            tables["C"] = np.vstack([sensor.C for sensor in given.sensors])
        return tables

    @property
    def why_left_out(self) -> str:
        """Empty if it can be exported."""
        known = self._signals("")
        if unknown := [item.name for item in self.interface.observed if item.name not in known]:
            return f"it cannot compute the signal {unknown[0]}"
        numbers = [*self.tables.values(), *(sensor.mixing for sensor in self.sensors)]
        if not all((np.abs(table) <= _LARGEST_FLOAT32).all() for table in numbers):
            return "its matrices are too large for float32"
        return ""

    def text(self, name: str) -> str:
        if reason := self.why_left_out:
            return f"/* The Kalman filter is left out: {reason}. */\n"
        interface, expressions = self.interface, self._signals(name)
        return render(
            "kalman.h.j2",
            p=name,
            P=name.upper(),
            given=self.given,
            sensors=self.sensors,
            tables=self.tables,
            signals={signal.name: expressions[signal.name] for signal in interface.signals},
            period_s=interface.period_s,
            steps=self.task.file.episode_steps,
            has_energy=len(self.sensors) == 1 and interface.command.levels != (0, 1),
            variance_floor=VARIANCE_FLOOR,
        )

    def _signals(self, name: str) -> dict[str, str]:
        """The C that computes each."""
        given, call = self.given, f"{name}_filter"
        states = range(len(given.A))
        signals = {given.variance_names[i]: f"{call}_variance(filter, {i})" for i in states}
        for signal, (i, j) in zip(given.correlation_names, combinations(states, 2), strict=False):
            signals[signal] = f"{call}_correlation(filter, {i}, {j})"
        for bit, (sensor, readings) in enumerate(
            zip(self.sensors, given.reading_names, strict=True)
        ):
            for row, signal in enumerate(readings, sensor.first_row):
                signals[signal] = f"{call}_reading_variance(filter, {call}_C[{row}])"
            signals[f"{sensor.name}_warm_up_left"] = f"(float)filter->warm_up_left[{bit}]"
            signals[f"{sensor.name}_availability"] = f"1.0f - filter->outage_chance[{bit}]"
        left = "filter->budget_left > 0.0f ? filter->budget_left : 0.0f"
        if given.budget:
            steps = "(float)(filter->steps_left ? filter->steps_left : 1u)"
            signals |= {"budget_left": left, "budget_per_step": f"({left}) / {steps}"}
        return signals | ({"steps_left": "(float)filter->steps_left"} if given.has_end else {})
