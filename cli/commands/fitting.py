"""The command that fits a task to a log."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from ..console import (
    advice,
    command_line,
    drawn_plants,
    error_rows,
    errors_caption,
    live_line,
    opening,
    parameter_rows,
    show,
    table,
)
from .options import Json, TaskName, pairs, refuse_to_overwrite

if TYPE_CHECKING:
    from ...sim import Fit


def fit(
    task_name: TaskName,
    log: Annotated[
        Path,
        Argument(metavar="LOG", help="A log of `run`, or any CSV of time, signals and commands."),
    ],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="FILE.toml", help="Default: TASK-fitted.toml."),
    ] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="NAME=HEADING", help='Where a column is, as in "angle=CH2*0.5". Repeatable.'
        ),
    ] = None,
    free: Annotated[
        list[str] | None, Option(metavar="NAME", help="Estimate this number too. Repeatable.")
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="NAME", help="Leave this as the task has it. Repeatable.")
    ] = None,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also plot the check on unused data.")
    ] = None,
    anyway: Annotated[
        bool, Option("--anyway", help="Write the task even if the fit falls short.")
    ] = False,
    as_json: Json = False,
) -> bool:
    """Estimate a plant's parameters and delays from a log, and write them into a task file."""
    from ... import hil, sim
    from ...controller.support import check_new
    from ...sim.identification import check_fittable
    from ..report import check_report, write_fit_report

    task = sim.load_task(task_name)
    check_fittable(task)
    output = output or Path(f"{task.name}-fitted.toml")
    check_new(output)
    if report:
        refuse_to_overwrite(report, log, task_name)
        check_report(report)
    measured = hil.read_measurements(log, task, pairs(column, "--column", "angle=CH2"))
    with live_line(lambda: f"Fitting {task.name}."):
        result = sim.fit(task, measured, free=free or (), keep=keep or ())
    lines = [opening(result), "", table(parameter_rows(result)), ""]
    lines += [errors_caption(result), table(error_rows(result)), "", drawn_plants(result)]
    if not result.ok:
        lines.append(f"The fit falls short: {result.shortfall}.")
    else:
        lines += advice(result)
    if is_written := result.ok or anyway:
        result.save(output)
        lines.append(f"Wrote {output}. Next: {command_line('train', output)}")
    else:
        lines.append("No task was written; --anyway writes it.")
    if report:
        write_fit_report(result, report)
        lines.append(f"Wrote {report}.")
    files = {"task": str(output) if is_written else None, "report": report and str(report)}
    show("\n".join(lines), as_json, _fields(result) | files)
    return result.ok


def _fields(result: "Fit") -> dict[str, Any]:
    keys = ("ok", "delay_samples", "undetermined", "noise", "period_s", "fitted_s", "unused_s")
    errors = ("error", "given_error", "error_without_model")
    return {
        **{
            key: getattr(result, key) for key in (*keys, "jolts_s", "unexplained", "added", "joint")
        },
        "shortfall": result.shortfall or None,
        "parameters": {name: vars(item) for name, item in result.parameters.items()},
        "free_runs": {name: vars(item) for name, item in result.free_runs.items()},
        "held_out_s": result.check.duration_s,
        "horizon_s": result.check.horizon_s,
        "held_out": {
            name: {key: getattr(item, key) for key in errors}
            for name, item in result.check.signals.items()
        },
    }


COMMANDS = {"fit": fit}
