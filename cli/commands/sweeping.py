"""The command that trains over seeds and settings."""

import logging
import math
import re
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from ..console import amount, counted, live_line, show, table
from .options import Json, TaskName, pairs

if TYPE_CHECKING:
    from ...sim import Between, Sweep
    from ...sim.sweep import Median, Trial

_RANGE = re.compile(r"(?P<log>log:)?\s*(?P<low>[-+\d.eE]+?)\s*\.\.\s*(?P<high>[-+\d.eE]+)")
_COLUMNS = {
    "mean_cost": "Mean cost",
    "eval_failures": "Failures",
    "failures": "Failures to learn",
    "episodes": "Episodes to learn",
}
_MOST_ROWS = 40


def sweep(
    task_name: TaskName,
    vary: Annotated[
        list[str] | None,
        Option(
            metavar="KEY=VALUES",
            help="A key of the task file, with values (a,b,c) or a range (0.1..1 or log:0.1..1). "
            "Repeatable.",
        ),
    ] = None,
    learner: Annotated[
        str | None, Option(metavar="NAMES", help="One, or several to compare: model,search.")
    ] = None,
    seeds: Annotated[int, Option(metavar="N", help="How many for each setting.")] = 5,
    seed: Annotated[int, Option(metavar="N", help="The first; and that of --random.")] = 0,
    random: Annotated[
        int | None, Option(metavar="N", help="Draw so many settings. Default: every combination.")
    ] = None,
    episodes: Annotated[int, Option(metavar="N", help="On which each policy is measured.")] = 1000,
    max_episodes: Annotated[
        int | None, Option(metavar="N", help="A run gives up after this many.")
    ] = None,
    workers: Annotated[int | None, Option(metavar="N", help="Default: one for each core.")] = None,
    cluster: Annotated[
        str | None, Option(metavar="ADDRESS", help="A Dask scheduler, as in tcp://HOST:8786.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="FOLDER", help="Default: TASK-sweep.")
    ] = None,
    as_json: Json = False,
) -> bool:
    """Train over seeds and settings, and compare their medians. Run it again to resume."""
    from ... import sim

    logging.getLogger("distributed.client").disabled = True  # its tracebacks; the runs tell why
    task = sim.load_task(task_name)
    given = pairs(
        [*[f"learner={learner}"] * bool(learner), *(vary or ())], "--vary", "period_s=1,2"
    )
    values = {key: _values(key, text) for key, text in given.items()}
    line, was_interrupted = "Checking the settings.", False

    def on_progress(ended: int, runs: int) -> None:
        nonlocal line
        line = f"Sweeping {task.name}: {ended:,} of {counted(runs, 'run')}."
        line += " They wait for the cluster's workers." * (bool(cluster) and not ended)

    try:
        with live_line(lambda: line):
            result = sim.sweep(
                task,
                values,
                output=output or Path(f"{task.name}-sweep"),
                seeds=seeds,
                random=random,
                seed=seed,
                episodes=episodes,
                max_episodes=max_episodes,
                workers=workers,
                cluster=cluster,
                on_progress=on_progress,
            )
    except sim.Interrupted as interrupted:
        result, was_interrupted = interrupted.result, True
    show(_describe(result, was_interrupted), as_json, _fields(result))
    return result.ok


def _values(key: str, text: str) -> "list[Any] | Between":
    """As in a task file, but a word needs no quotes."""
    from ...controller import InputError
    from ...controller.support import load_toml
    from ...sim import Between

    try:
        if not (span := _RANGE.fullmatch(text)):
            return load_toml(f"values = [{text}]")["values"]
        low, high = float(span["low"]), float(span["high"])
    except ValueError:
        if all(map(str.isidentifier, words := [word.strip() for word in text.split(",")])):
            return words
        raise InputError(
            f"--vary {key}: {text!r:.60} is neither values as a task file has them, such as "
            "0.1,0.2 or [0, 1],[0, 2], nor a range such as 0.1..1"
        ) from None
    return Between(low, high, bool(span["log"]))


def _describe(result: "Sweep", was_interrupted: bool) -> str:
    from ...sim.sweep import shown

    ranked, runs = result.ranked, result.runs
    rows = [[*ranked[0].setting, "Learned", *_COLUMNS.values()]]
    for trial in ranked[:_MOST_ROWS]:
        learned = f"{trial.learned} of {len(trial.finished)}"
        medians = (_cell(trial.median(measure)) for measure in _COLUMNS)
        rows.append([*map(shown, trial.setting.values()), learned, *medians])
    lines = [table(rows)]
    if len(ranked) > _MOST_ROWS:
        lines.append(f"{counted(len(ranked) - _MOST_ROWS, 'worse setting')} not shown.")
    if medians := [item for trial in ranked if (item := trial.median("steps"))]:
        confidence = min(item.confidence for item in medians)
        intervals = f", with intervals of {confidence:.0%} confidence" * (confidence > 0)
        lines.append(
            f"\nMedians over seeds, the best first{intervals}. A run that did not learn counts as "
            "the worst, and shows as -."
        )
    finished = sum(bool(run.figures) for run in runs)
    lines.append(
        f"{finished:,} of {counted(len(runs), 'run')} finished"
        + f", {result.reused:,} of them earlier" * bool(result.reused)
        + f". Their figures and policies are in {result.folder}."
    )
    for error, count in Counter(run.error for run in runs if run.error).most_common(5):
        lines.append(f"{counted(count, 'run')} went wrong: {error}")
    if not result.ok:
        lines.append(f"{'Interrupted. ' * was_interrupted}The same command goes on with the rest.")
    return "\n".join(lines)


def _cell(item: "Median | None") -> str:
    if item is None:
        return ""
    median, low, high = (amount(x) if math.isfinite(x) else "-" for x in item[:3])
    return median if low == high else f"{median} ({low} to {high})"


def _fields(result: "Sweep") -> dict[str, Any]:
    return {
        "ok": result.ok,
        "runs": len(result.runs),
        "finished": sum(bool(run.figures) for run in result.runs),
        "reused": result.reused,
        "folder": str(result.folder),
        "trials": [*map(_trial_fields, result.ranked)],
    }


def _trial_fields(trial: "Trial") -> dict[str, Any]:
    from ...sim.sweep import MEASURES

    medians = {measure: trial.median(measure) for measure in MEASURES}
    runs = [
        {"seed": run.seed, **dict(run.figures or {})}
        | {"policy": run.policy and str(run.policy), "error": run.error or None}
        | {"unfinished_policy": run.unfinished_policy and str(run.unfinished_policy)}
        for run in trial.runs
    ]
    summary = {measure: item and item._asdict() for measure, item in medians.items()}
    return {"setting": trial.setting, "learned": trial.learned, **summary, "runs": runs}


COMMANDS = {"sweep": sweep}
