"""Grey-box identification of a task's plant, drives and sensors from a log. See `docs/fit.md`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from ...controller import InputError
from ...controller.design import one_blas_thread
from ...controller.support import StrPath
from ..engine import Interrupts, Spread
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
from .matrix_entries import MatrixEntries
from .method import identify
from .predictor import Predictor
from .residuals import analyse_residuals
from .samples import Measurements, from_the_start, most_excited, resampled
from .segments import Segments
from .spreads import FreeRun, JointSpread, check_drawn_plants, varied_of
from .task_text import added_to, changes_to
from .unknowns import delay_names, filtered_states, unknowns_of
from .validation import Validation, validate
from .verdict import shortfall

__all__ = ["Estimate", "Finding", "Fit", "FreeRun", "Measurements", "check_fittable", "fit"]


@dataclass(frozen=True)
class Fit:
    """`parameters` has the plant's numbers, and imperfections by names such as `angle.offset`."""

    given: Task
    text: str  # of the fitted task
    parameters: Mapping[str, Estimate]
    added: Mapping[
        str, str
    ]  # the parameters of effects that the equations lacked, and what each is
    joint: list[str]  # the numbers that vary together
    noise: Mapping[str, float]  # of each signal, beyond that of its steps
    check: Validation
    free_runs: Mapping[str, FreeRun]  # by signal, of the plants drawn from the fitted task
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
    Those in `free` are estimated too, and those in `keep` stay as they are. Dry friction, a
    lag or a load is added where the log calls for it. Raises InputError.
    """
    check_fittable(task)
    whole, can_restart = resampled(measured, task), bool(filtered_states(task))
    samples = most_excited(whole) if can_restart else from_the_start(whole)
    check_not_clipped(samples)
    unknowns = unknowns_of(task, samples.names, free, keep)
    delays = [name for name in delay_names(task) if name not in keep]
    with Interrupts() as interrupts, one_blas_thread():
        predictor = Predictor(task, samples, interrupts)
        segments = Segments.of(samples, task.interface, can_restart)
        # Were they free, the numbers would explain a still log by making the plant a dead weight.
        movable = ([], []) if samples.is_still else (unknowns, delays)
        found = identify(task, predictor, segments, *movable, keep)
        values, estimates = eliminate(found.likelihood, found.best.values, found.best.unknowns)
        if samples.is_still:
            estimates = none_determined(unknowns)
        for name in delays:
            allowed = found.best.delays.get(name, [])
            estimates[name] = delay_estimate(allowed, values[name], predictor.given[name])
        predictor, segments = found.likelihood.predictor, found.best.segments
        filtered, free_run = found.with_filter_noise(values), found.free_run(values)
        validation = validate(predictor, segments, found.unchecked or values, found.best.given)
        noise = noise_estimates(predictor, filtered)
        written = {name: size for name, size in noise.items() if f"{name}.noise" not in keep}
        varied = varied_of(found.best.unknowns, estimates, MatrixEntries(task).keys)
        joint = JointSpread(found.likelihood, free_run, varied, estimates).lists(values)
        changes = added_to(task, found.effects, values)
        changes |= changes_to(task, found.best.unknowns, estimates, written, joint)
        text = edited(task.text, changes)
        spreads, fault = _spreads_in(text, task)
        drawn = [name for name in (*(item.name for item in varied), *delays) if name in spreads]
        free_runs = check_drawn_plants({name: spreads[name] for name in drawn}, free_run)
        disturbed = analyse_residuals(predictor, segments, filtered).disturbed
    if interrupts.received:
        raise KeyboardInterrupt
    bounded = [item for item in unknowns if item.name not in free]
    return Fit(
        given=task,
        text=text,
        parameters=estimates,
        added={x.unknowns[0].name: x.meaning for x in found.effects if x.keys},
        joint=[*joint],
        noise=noise,
        check=validation,
        free_runs=free_runs,
        period_s=samples.period_s,
        fitted_s=sum(map(len, found.likelihood.segments)) * samples.period_s,
        unused_s=(len(whole) - sum(map(len, segments.whole))) * samples.period_s,
        jolts_s=samples.time_s[list(segments.outliers)].tolist(),
        unexplained=disturbed,
        shortfall=shortfall(task, found, validation, free_runs, bounded, estimates) or fault,
    )


def _spreads_in(text: str, task: Task) -> tuple[Mapping[str, Spread], str]:
    """Of the fitted task; or none, and why it does not load."""
    try:
        return parse_task(text, task.name, task.folder).spreads, ""
    except InputError as error:
        return {}, f"the plant does not run with the fitted numbers: {error}"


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
    if measuring := task.interface.measuring:
        raise InputError(
            f"a fit needs a fresh reading in every sample; log with {measuring.name} at 1, and fit "
            "a copy of the task without that command"
        )
    if task.file.plant["model"] == "gym":
        raise InputError(
            f"{task.name} is a Gymnasium environment, which shows no parameters and starts where "
            "it likes; to fit its machine, write the equations as a Python plant"
        )
