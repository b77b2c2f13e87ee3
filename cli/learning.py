"""The commands that work in simulation: tasks, new, train and eval."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from .options import Json, PolicyFile, Seed, TaskName, refuse_to_overwrite
from .output import command_line, counted, live_line, show

if TYPE_CHECKING:
    from ..sim import Evaluation, Task, Training
    from ..sim.checkpoint import Experience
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
    max_episodes: Annotated[
        int | None, Option(metavar="N", min=1, help="Give up after this many more episodes.")
    ] = None,
    as_json: Json = False,
) -> bool:
    """Learn a policy in simulation."""
    from .. import sim

    task = sim.load_task(task_name)
    output = output or Path(f"{task.name}.policy")
    refuse_to_overwrite(output, task_name, resume)
    started_s = time.monotonic()
    try:
        training = train_with_progress(
            task, learner, seed, output=output, resume=resume, max_episodes=max_episodes
        )
    except sim.Interrupted as interrupted:
        training = interrupted.result
    text = describe_training(training, task, time.monotonic() - started_s)
    if training.learned:
        text += f"\nSaved {output}. Next: {command_line('eval', output)}"
    else:
        go_on = command_line("train", task_name, "--resume", training.checkpoint, "-o", output)
        text += f"\nNo policy was written. To go on: {go_on}"
    fields = {key: getattr(training, key) for key in ("learned", "failures", "episodes", "steps")}
    fields |= {
        "learner": training.origin.learner,
        "seed": training.origin.seed,
        "policy": str(output) if training.learned else None,
        "checkpoint": training.checkpoint and str(training.checkpoint),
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
    as_json: Json = False,
) -> bool:
    """Measure a policy on fresh episodes, and against its task's goals."""
    from .. import sim
    from ..controller import Policy

    loaded = Policy.load(policy), sim.load_task(task) if task else None
    with live_line(lambda: "Evaluating."):
        evaluation = sim.evaluate(*loaded, episodes, seed)
    fields = {key: getattr(evaluation, key) for key in ("episodes", "failures", "mean_cost")}
    fields["baseline_cost"] = None
    fields["goals"] = [
        {
            "name": result.goal.name,
            "episodes": len(result.outcomes),
            "misses": result.misses,
            "worst_cost": float(result.outcomes.cost.max()),
            "worst_settled_cost": float(result.outcomes.settled_cost.max()),
        }
        for result in evaluation.goals
    ]
    show(describe_evaluation(evaluation), as_json, fields)
    return True


def train_with_progress(
    task: "Task",
    learner: str | None,
    seed: int | None,
    output: Path,
    resume: Path | None = None,
    max_episodes: int | None = None,
) -> "Training":
    from .. import sim

    line = "Getting ready. The first run compiles, which takes a few seconds."

    def on_progress(so_far: "Experience") -> None:
        nonlocal line
        line = f"Learning {task.name}: {_describe_experience(so_far, task)}"

    with live_line(lambda: line):
        return sim.train(
            task,
            learner,
            seed,
            output=output,
            resume=resume,
            max_episodes=max_episodes,
            on_progress=on_progress,
        )


def describe_training(training: "Training", task: "Task", took_s: float) -> str:
    spent = _describe_experience(training, task)
    if training.learned:
        return f"Learned {task.name} with {training.origin.learner} in {took_s:.1f} s: {spent}."
    return f"Did not learn {task.name}: {training.shortfall}. So far: {spent}."


def describe_evaluation(evaluation: "Evaluation") -> str:
    unit = evaluation.task.file.cost.unit
    summary = (
        f"{evaluation.task.name}: {counted(evaluation.episodes, 'episode')}, "
        f"{counted(evaluation.failures, 'failure')}, mean cost {_cost(evaluation.mean_cost, unit)}."
    )
    return "\n".join([summary, *(_describe_goal(result, unit) for result in evaluation.goals)])


def _describe_experience(so_far: "Experience | Training", task: "Task") -> str:
    return (
        f"{counted(so_far.failures, 'failure')} in {counted(so_far.episodes, 'episode')}, "
        f"{so_far.steps * task.interface.period_s:,.0f} s of plant time"
    )


def _describe_goal(result: "GoalResult", unit: str) -> str:
    goal, outcomes = result.goal, result.outcomes
    parts = [f"{len(outcomes) - result.misses:,} of {counted(len(outcomes), 'episode')}"]
    for label, costs, bound in (
        ("cost", outcomes.cost, goal.max_cost),
        ("settled cost", outcomes.settled_cost, goal.max_settled_cost),
    ):
        if bound is not None:
            parts.append(f"worst {label} {_cost(costs.max(), unit)} (at most {bound:g})")
    return f"Goal '{goal.name}': {'met' if result.met else 'MISSED'}; {', '.join(parts)}."


def _cost(value: float, unit: str) -> str:
    return f"{value:.4g} {unit}".rstrip()
