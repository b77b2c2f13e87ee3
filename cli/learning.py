"""The commands that work in simulation: tasks, new, train and eval."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from .options import Json, PolicyFile, Seed, TaskName, refuse_to_overwrite
from .output import amount, command_line, counted, live_line, show

if TYPE_CHECKING:
    from ..controller.outcomes import Outcomes
    from ..sim import Evaluation, Task, Training
    from ..sim.experience import Update
    from ..sim.goal import GoalResult


def tasks(as_json: Json = False) -> bool:
    """List the built-in tasks."""
    from .. import sim

    found = {name: sim.load_task(name).file.description for name in sim.task_names()}
    width = max(map(len, found))
    show("\n".join(f"{name:{width}}  {text}" for name, text in found.items()), as_json, found)
    return True


def new(
    task: TaskName,
    file: Annotated[Path, Argument(metavar="FILE.toml", help="It must not exist yet.")],
    as_json: Json = False,
) -> bool:
    """Write an editable, commented copy of a task."""
    from .. import sim

    sim.copy_task(task, file)
    text = f"Wrote {file}. Edit it, then: {command_line('train', file)}"
    show(text, as_json, {"file": str(file)})
    return True


def train(
    task_name: TaskName,
    learner: Annotated[str | None, Option(metavar="NAME", help="Default: the task's own.")] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="The same seed gives the same policy. Default: 0.")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="POLICY", help="Default: TASK.policy.")
    ] = None,
    resume: Annotated[
        Path | None, Option(metavar="CHECKPOINT", help="Go on from an unfinished run.")
    ] = None,
    warm_start: Annotated[
        str | None, Option(metavar="POLICY|baseline", help="Begin from what this controller does.")
    ] = None,
    max_episodes: Annotated[
        int | None, Option(metavar="N", min=1, help="Give up after this many more episodes.")
    ] = None,
    as_json: Json = False,
) -> bool:
    """Learn a policy in simulation."""
    from .. import sim
    from ..controller import Policy

    task = sim.load_task(task_name)
    teacher = warm_start if warm_start in (None, "baseline") else Policy.load(warm_start)
    output = output or Path(f"{task.name}.policy")
    refuse_to_overwrite(output, task_name, resume)
    started_s = time.monotonic()
    try:
        training = train_with_progress(
            task,
            learner,
            seed,
            output=output,
            resume=resume,
            warm_start=teacher,
            max_episodes=max_episodes,
        )
    except sim.Interrupted as interrupted:
        training = interrupted.result
    text = describe_training(training, task, time.monotonic() - started_s)
    if training.learned:
        text += f"\nSaved {output}. Next: {command_line('eval', output)}"
    elif training.checkpoint is None:
        text += "\nNo policy was written."
    else:
        go_on = command_line("train", task_name, "--resume", training.checkpoint, "-o", output)
        text += f"\nNo policy was written. To go on: {go_on}"
    fields = {key: getattr(training, key) for key in ("learned", "failures", "episodes", "steps")}
    fields |= {
        "learner": training.origin.learner,
        "seed": training.origin.seed,
        "policy": str(output) if training.learned else None,
        "checkpoint": training.checkpoint and str(training.checkpoint),
        "kept_warm_start": training.kept_warm_start,
        "shortfall": training.shortfall or None,
    }
    show(text, as_json, fields)
    return training.learned


def evaluate(
    policy: PolicyFile,
    task: Annotated[
        str | None,
        Option("--task", metavar="TASK", help="Default: the one that it was trained on."),
    ] = None,
    episodes: Annotated[int, Option(metavar="N", help="How many to run.")] = 1000,
    seed: Seed = 0,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also write a page of plots and margins.")
    ] = None,
    as_json: Json = False,
) -> bool:
    """Measure a policy on fresh episodes, and against its task's goals."""
    from .. import sim
    from ..controller import Policy
    from .report import check_report, write_report

    loaded, chosen_task = Policy.load(policy), sim.load_task(task) if task else None
    if report:
        refuse_to_overwrite(report, policy, task)
        check_report(report)
    with live_line(lambda: "Evaluating."):
        evaluation = sim.evaluate(loaded, chosen_task, episodes, seed)
    if report:
        with live_line(lambda: "Finding the margins."):
            write_report(loaded, evaluation, report)
    fields = {
        key: getattr(evaluation, key)
        for key in ("episodes", "failures", "mean_cost", "baseline_cost", "baseline_wins")
    }
    baseline = evaluation.baseline
    fields |= {
        "tallies": evaluation.outcomes.mean_tallies,
        "baseline_tallies": None if baseline is None else baseline.mean_tallies,
        "travel": float(evaluation.outcomes.travel.mean()),
        "baseline_travel": None if baseline is None else float(baseline.travel.mean()),
        "baseline_failures": None if baseline is None else baseline.failures,
    }
    fields["goals"] = [
        {
            "name": result.goal.name,
            "episodes": len(result.outcomes),
            "misses": result.misses,
            "met": result.met,
            "mean_cost": float(result.outcomes.cost.mean()),
            "worst_cost": float(result.outcomes.cost.max()),
            "worst_settled_cost": float(result.outcomes.settled_cost.max()),
        }
        for result in evaluation.goals
    ]
    fields["report"] = report and str(report)
    show(
        describe_evaluation(evaluation) + (f"\nWrote {report}." if report else ""), as_json, fields
    )
    return True


def train_with_progress(
    task: "Task", learner: str | None, seed: int | None, **options: Any
) -> "Training":
    from .. import sim

    line = "Getting ready. The first run compiles, which takes a few seconds."

    def on_progress(so_far: "Update") -> None:
        nonlocal line
        line = f"Learning {task.name}: {_describe_experience(so_far, task)}"
        line += f"; checking the goal {so_far.checking}" * bool(so_far.checking)

    with live_line(lambda: line):
        return sim.train(task, learner, seed, on_progress=on_progress, **options)


def describe_training(training: "Training", task: "Task", took_s: float) -> str:
    spent = _describe_experience(training, task)
    if training.kept_warm_start:
        return (
            f"Nothing beat the warm start's policy, so that is kept. It meets the goals. {spent}."
        )
    if training.learned:
        return f"Learned {task.name} with {training.origin.learner} in {took_s:.1f} s: {spent}."
    return f"Did not learn {task.name}: {training.shortfall}. So far: {spent}."


def describe_evaluation(evaluation: "Evaluation") -> str:
    task = evaluation.task
    lines = [
        f"{task.name}, {counted(evaluation.episodes, 'fresh episode')}:",
        f"Policy: {_describe_outcomes(evaluation.outcomes, task)}.",
    ]
    if task.baseline is not None and evaluation.baseline is not None:
        lines += [
            f"{task.baseline.name} baseline: {_describe_outcomes(evaluation.baseline, task)}.",
            *[f"The baseline's law: {task.baseline.law}."] * task.is_scheduler,
            evaluation.verdict,
        ]
    lines += [_describe_goal(result, task.file.cost.unit) for result in evaluation.goals]
    return "\n".join(lines)


def _describe_outcomes(outcomes: "Outcomes", task: "Task") -> str:
    command, cost = task.interface.command, amount(outcomes.cost.mean(), task.file.cost.unit, 5)
    opening = f"{counted(outcomes.failures, 'failure')}, mean cost {cost}"
    if tallies := [f"{name} {amount(mean)}" for name, mean in outcomes.mean_tallies.items()]:
        return f"{opening}; in a mean episode, {', '.join(tallies)}"
    return (
        f"{opening}, {command.name} travel {amount(outcomes.travel.mean(), command.unit)} a second"
    )


def _describe_experience(so_far: "Update | Training", task: "Task") -> str:
    return (
        f"{counted(so_far.failures, 'failure')} in {counted(so_far.episodes, 'episode')}, "
        f"{so_far.steps * task.interface.period_s:,.0f} s of plant time"
    )


def _describe_goal(result: "GoalResult", unit: str) -> str:
    goal, outcomes = result.goal, result.outcomes
    parts = [f"{len(outcomes) - result.misses:,} of {counted(len(outcomes), 'episode')}"]
    for name, value, bound, is_cost in result.figures:
        parts.append(f"{name} {amount(value, unit * is_cost, 5)} (at most {bound:g})")
    return f"Goal '{goal.name}': {'met' if result.met else 'MISSED'}; {', '.join(parts)}."


COMMANDS = {"tasks": tasks, "new": new, "train": train, "eval": evaluate}
