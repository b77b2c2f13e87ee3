"""Grey-box identification of a task's plant, drives and sensors from a log. See `docs/fit.md`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from threadpoolctl import threadpool_limits

from ...controller import InputError
from ...controller.support import StrPath
from ..engine import Interrupts
from ..task import Task, edited, parse_task, save_task
from .clipping import check_not_clipped
from .estimates import (
    Estimate,
    Finding,
    delay_estimate,
    eliminate,
    noise_estimates,
    none_determined,
)
from .predictor import Predictor
from .residuals import analyse_residuals
from .samples import Measurements, from_the_start, most_excited, resampled
from .search import Search
from .segments import Segments
from .task_text import changes_to
from .unknowns import delay_names, filtered_states, unknowns_of
from .validation import Validation, validate
from .verdict import shortfall

__all__ = ["Estimate", "Finding", "Fit", "Measurements", "check_fittable", "fit"]


@dataclass(frozen=True)
class Fit:
    """`parameters` has the plant's numbers, and imperfections by names such as `angle.offset`."""

    given: Task
    text: str  # of the fitted task
    parameters: Mapping[str, Estimate]
    noise: Mapping[str, float]  # of each signal, beyond that of its steps
    check: Validation
    period_s: float  # by the log's clock
    fitted_s: float  # how much of the log the values come from
    unused_s: float  # neither fitted nor checked
    jolts_s: list[float]  # the times of outliers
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
    def delay_samples(self) -> float | dict[str, float | None] | None:
        """None if it was kept, or the log does not tell. Those of several commands go by name."""
        estimates = map(self.parameters.get, delay_names(self.given))
        delays = [item.value if item and item.interval else None for item in estimates]
        names = self.given.interface.command_names
        return delays[0] if len(names) == 1 else dict(zip(names, delays, strict=True))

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
    """Prediction-error estimates of the delays, and of the numbers to which `task` gives a spread.

    If it gives none, all are estimated. Any other number changes only if the log contradicts it.
    Those in `free` are estimated too, and those in `keep` stay as they are. Raises InputError.
    """
    check_fittable(task)
    whole, can_restart = resampled(measured, task), bool(filtered_states(task))
    samples = most_excited(whole) if can_restart else from_the_start(whole)
    check_not_clipped(samples)
    unknowns = unknowns_of(task, samples.names, free, keep)
    delays = [name for name in delay_names(task) if name not in keep]
    with Interrupts() as interrupts, threadpool_limits(1):  # the matrices are small
        predictor = Predictor(task, samples, interrupts)
        segments = Segments.of(samples, task.interface, can_restart)
        # Were they free, the numbers would explain a still log by making the plant a dead weight.
        movable = ([], []) if samples.is_still else (unknowns, delays)
        best = Search(predictor, segments, *movable).run()
        segments = best.segments
        values, estimates = eliminate(segments.likelihood(predictor), best.values, best.unknowns)
        validation = validate(predictor, segments, values, best.given)
        residuals = analyse_residuals(predictor, segments, values)
    if interrupts.received:
        raise KeyboardInterrupt
    if samples.is_still:
        estimates = none_determined(unknowns)
    for name in delays:
        allowed = best.delays.get(name, [])
        estimates[name] = delay_estimate(allowed, values[name], predictor.given[name])
    noise = noise_estimates(predictor, values)
    written = {name: size for name, size in noise.items() if f"{name}.noise" not in keep}
    bounded = [item for item in unknowns if item.name not in free]
    return Fit(
        given=task,
        text=_warning(residuals.disturbed)
        + edited(task.text, changes_to(task, best.unknowns, estimates, written)),
        parameters=estimates,
        noise=noise,
        check=validation,
        period_s=samples.period_s,
        fitted_s=sum(map(len, segments.fitted)) * samples.period_s,
        unused_s=(len(whole) - sum(map(len, segments.whole))) * samples.period_s,
        jolts_s=samples.time_s[list(segments.outliers)].tolist(),
        unexplained=residuals.disturbed,
        shortfall=shortfall(task, validation, residuals, bounded, estimates),
    )


def _warning(unexplained: Sequence[str]) -> str:
    """A comment for whoever trains from the file later."""
    text = f"# The fit did not fully explain {' and '.join(unexplained)}: widen its spreads.\n"
    return text if unexplained else ""


def check_fittable(task: Task) -> None:
    """Raises InputError for a task that describes no machine."""
    if not task.has_plant:
        raise InputError(
            f"{task.name} has no [plant], so there are no equations to fit; add one with first "
            'guesses, as in model = "linear" or model = "python"'
        )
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
