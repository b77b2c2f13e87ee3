"""Fitting a task's plant, drive and sensors to a log of the real machine. See `docs/fit.md`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from threadpoolctl import threadpool_limits

from ...controller import InputError
from ...controller.support import StrPath
from ..engine import Interrupts
from ..task import Task, edited, parse_task, save_task
from .check import Check, check
from .clipping import check_not_clipped
from .estimates import Estimate, Finding, delay_estimate, noise_estimates, none_determined, settle
from .misfit import misfit
from .rows import Rows
from .samples import Measurements, from_the_start, liveliest, on_the_period
from .search import Search
from .simulator import Simulator
from .task_text import changes_to
from .unknowns import delay_name, unknowns_of
from .verdict import shortfall

__all__ = ["Estimate", "Finding", "Fit", "Measurements", "check_fittable", "fit"]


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
    unexplained: list[str]  # signals that the equations follow only with a disturbance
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
        save_task(self.task, path)


def fit(
    task: Task, measured: Measurements, *, free: Sequence[str] = (), keep: Sequence[str] = ()
) -> Fit:
    """Estimate the numbers to which `task` gives a spread, or all if it gives none, and the delay.

    Any other number changes only if the log contradicts it. Those in `free` are estimated too, and
    those in `keep` stay as the task has them. Raises InputError.
    """
    check_fittable(task)
    whole, can_restart = on_the_period(measured, task), bool(task.model.states)
    samples = liveliest(whole) if can_restart else from_the_start(whole)
    check_not_clipped(samples, task.interface)
    unknowns = unknowns_of(task, samples.names, free, keep)
    fits_delay = delay_name(task) not in keep
    with Interrupts() as interrupts, threadpool_limits(1):  # the matrices are small
        simulator = Simulator(task, samples, interrupts)
        rows = Rows.of(samples, task.interface, can_restart)
        # Were they free, the numbers would explain a still log by making the plant a dead weight.
        movable = [] if samples.is_still else unknowns
        found = Search(simulator, rows, movable, fits_delay and not samples.is_still).run()
        rows = found.rows
        values, estimates = settle(rows.likelihood(simulator), found.values, found.unknowns)
        checked = check(simulator, rows, values, found.given)
        left = misfit(simulator, rows, values)
    if interrupts.received:
        raise KeyboardInterrupt
    if samples.is_still:
        estimates = none_determined(unknowns)
    if fits_delay:
        name = simulator.delay
        estimates[name] = delay_estimate(found.delays, values[name], simulator.given[name])
    noise = noise_estimates(simulator, values)
    written = {name: size for name, size in noise.items() if f"{name}.noise" not in keep}
    bounded = [item for item in unknowns if item.name not in free]
    return Fit(
        given=task,
        text=_doubt(left.disturbed)
        + edited(task.text, changes_to(task, found.unknowns, estimates, written)),
        parameters=estimates,
        noise=noise,
        check=checked,
        period_s=samples.period_s,
        fitted_s=sum(map(len, rows.fitted)) * samples.period_s,
        unused_s=(len(whole) - sum(map(len, rows.stretches))) * samples.period_s,
        jolts_s=samples.time_s[list(rows.jolts)].tolist(),
        unexplained=left.disturbed,
        shortfall=shortfall(task, checked, left, bounded, estimates),
    )


def _doubt(unexplained: Sequence[str]) -> str:
    """For whoever trains from the file later."""
    text = f"# The fit did not fully explain {' and '.join(unexplained)}: widen its spreads.\n"
    return text if unexplained else ""


def check_fittable(task: Task) -> None:
    """Raises InputError for a task that describes no machine."""
    if task.is_scheduler:
        raise InputError(
            f"{task.name} schedules a filter, whose signals are computed and not measured, "
            "so there is nothing to fit"
        )
    if task.file.plant["model"] == "gym":
        raise InputError(
            f"{task.name} is a Gymnasium environment, which shows no parameters and starts where "
            "it likes; to fit its machine, write the equations as a Python plant"
        )
