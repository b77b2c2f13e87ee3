"""Fitting a task's plant, drive and sensors to a log of the real machine. See `docs/fit.md`."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from ...controller import InputError
from ...controller.files import StrPath, check_writable, write_atomically
from ..task import Task
from ..task_edits import edited
from ..task_files import parse_task
from .check import Check, check
from .estimates import Estimate, Finding, settle
from .rows import Rows
from .samples import Measurements, liveliest, on_the_period
from .search import Search
from .simulator import Simulator, Values
from .task_text import changes_to
from .unknowns import Role, Unknown, delay_name, unknowns_of

__all__ = ["Estimate", "Finding", "Fit", "Measurements", "check_output", "fit"]

_WHOLE = 0.1  # a delay this near a whole number of samples counts as that
_VAGUE_DELAYS = 8
_FAR = 5.0
_NO_NOISE = 1e-4  # of a signal's size
_STEP_NOISE = 1.2  # what is left within this many times a sensor step's own noise is that


@dataclass(frozen=True)
class Fit:
    """`parameters` has the plant's numbers, and imperfections by names such as `angle.offset`."""

    given: Task
    text: str  # of the fitted task
    parameters: Mapping[str, Estimate]
    noise: Mapping[str, float]  # of each signal, beyond that of its steps
    check: Check
    period_s: float  # by the log's clock
    fitted_s: float  # how much of the log the values come from
    unused_s: float  # neither fitted nor checked
    jolts_s: list[float]
    shortfall: str  # why the task should not be used; empty if it can be

    @property
    def ok(self) -> bool:
        return not self.shortfall

    @property
    def undetermined(self) -> list[str]:
        findings = self.parameters.items()
        return [name for name, item in findings if item.finding == Finding.UNDETERMINED]

    @property
    def delay_samples(self) -> float | None:
        """None if it was kept, or the log does not tell."""
        delay = self.parameters.get(delay_name(self.given))
        return delay.value if delay and delay.interval else None

    @cached_property
    def task(self) -> Task:
        """The fitted task."""
        return parse_task(self.text, self.given.name, self.given.folder)

    def save(self, path: StrPath) -> None:
        """Write the fitted task. Raises InputError, and never replaces a file."""
        check_output(path)
        write_atomically(path, self.task.text_in(Path(path).parent).encode())


def check_output(path: StrPath) -> None:
    """Raise now the InputError that `Fit.save` would raise after the long work."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already; choose another name, or delete it first")
    check_writable(path)


def fit(
    task: Task, measured: Measurements, *, free: Sequence[str] = (), keep: Sequence[str] = ()
) -> Fit:
    """Estimate the numbers to which `task` gives a spread, or all if it gives none, and the delay.

    Any other number changes only if the log contradicts it. Those in `free` are estimated too, and
    those in `keep` stay as the task has them. Raises InputError.
    """
    check_fittable(task)
    whole = on_the_period(measured, task)
    samples, delay = liveliest(whole), delay_name(task)
    if not task.model.states:
        samples = whole.part(np.arange(len(samples)))
    unknowns = unknowns_of(task, samples.names, free, keep)
    rows = Rows.of(samples, task.interface, can_restart=bool(task.model.states))
    with threadpool_limits(1):  # the matrices are small
        simulator = Simulator(task, samples)
        # Were they free, the numbers would explain a still log by making the plant a dead weight.
        movable, fits_delay = ([], False) if samples.is_still else (unknowns, delay not in keep)
        found = Search(simulator, rows, movable, fits_delay).run()
        rows, likelihood = found.rows, found.rows.likelihood(simulator)
        values, estimates = settle(likelihood, found.values, found.unknowns)
        checked = check(simulator, rows, values, found.given)
    for item in unknowns if samples.is_still else ():
        if item.role == Role.SOUGHT or (item.role == Role.STATED and not item.is_imperfection):
            estimates[item.name] = Estimate(Finding.UNDETERMINED, item.guess, item.guess, None)
    if delay not in keep:
        estimates[delay] = _delay(found.delays, values[delay], simulator.given[delay], fits_delay)
    noise = _noise(simulator, values)
    fitted_rows = sum(map(len, rows.fitted))
    return Fit(
        given=task,
        text=edited(task.text, changes_to(task, found.unknowns, estimates, noise)),
        parameters=estimates,
        noise=noise,
        check=checked,
        period_s=samples.period_s,
        fitted_s=fitted_rows * samples.period_s,
        unused_s=(len(whole) - sum(map(len, rows.stretches))) * samples.period_s,
        jolts_s=samples.time_s[list(rows.jolts)].tolist(),
        shortfall=_shortfall(
            checked, [item for item in unknowns if item.name not in free], estimates
        ),
    )


def check_fittable(task: Task) -> None:
    """Raises InputError for a task that describes no machine."""
    if task.is_scheduler:
        raise InputError(
            f"{task.name} schedules a filter, whose signals are computed and not measured, "
            "so there is nothing to fit"
        )


def _delay(allowed: Sequence[int], best: float, given: float, was_fitted: bool) -> Estimate:
    """It is undetermined if the log allows many delays, and the task's own among them."""
    if not was_fitted or (len(allowed) > _VAGUE_DELAYS and given in allowed):
        return Estimate(Finding.UNDETERMINED, given, given, None)
    if len(allowed) == 1 and abs(best - round(best)) > _WHOLE:
        return Estimate(Finding.FITTED, given, best, (math.floor(best), math.ceil(best)))
    return Estimate(Finding.FITTED, given, round(best), (min(allowed), max(allowed)))


def _noise(simulator: Simulator, values: Values) -> dict[str, float]:
    noise = {}
    for name, size in zip(simulator.samples.names, simulator.signal_sizes, strict=True):
        total, of_steps = values[f"{name} noise"], values[f"{name}.step"] / math.sqrt(12)
        is_noisy = total > max(_STEP_NOISE * of_steps, _NO_NOISE * size)
        noise[name] = math.sqrt(total**2 - of_steps**2) if is_noisy else 0.0
    return noise


def _shortfall(
    checked: Check, unknowns: Sequence[Unknown], estimates: Mapping[str, Estimate]
) -> str:
    if not any(item.interval for item in estimates.values()):
        return "the log determines nothing; record one in which the command moves the plant more"
    if poor := checked.poor:
        return (
            f"the fitted plant does not predict {' and '.join(poor)}; check the log's columns, "
            "units and signs, and the plant's equations"
        )
    far = [
        item.name
        for item in unknowns
        if item.name in estimates and _is_far(item, estimates[item.name].value)
    ]
    if len(far) > 1:
        return (
            f"{' and '.join(far)} come out over {_FAR:g} times larger or smaller than in the task; "
            "check the log's columns, units and signs. If they may be so, name them as free"
        )
    return ""


def _is_far(item: Unknown, value: float) -> bool:
    """From a value or a spread that the task states. A first guess may be far off."""
    if item.role == Role.SOUGHT and not item.spread:
        return False
    ends = np.abs(item.spread.values if item.spread else [item.guess])
    return ends.min() > 0 and not ends.min() / _FAR < abs(value) < ends.max() * _FAR
