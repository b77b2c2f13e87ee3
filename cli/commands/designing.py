"""The command that writes a task's baseline as a policy: design."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from ..console import amount, command_line, counted, live_line, margin_fields, margin_lines, show
from .learning import default_output
from .options import Json, TaskName, refuse_to_overwrite


def design(
    task_name: TaskName,
    output: Annotated[
        Path | None, Option("--output", "-o", metavar="POLICY", help="Default: TASK.policy.")
    ] = None,
    as_json: Json = False,
) -> bool:
    """Write the task's baseline, an LQG, a PI or a relay, as a policy."""
    from ... import sim
    from ...sim.margins import assess, linear_margins

    task = sim.load_task(task_name)
    output = output or default_output(task)
    refuse_to_overwrite(output, task_name)
    with live_line(lambda: f"Designing a controller for {task.name}."):
        policy, baseline = sim.design(task, output=output), task.require_baseline()
    lines = [f"{baseline.name} for {task.name}: {baseline.law}."]
    fields: dict[str, Any] = {"policy": str(output), "baseline": baseline.name, "law": baseline.law}
    fields |= dict.fromkeys(("episodes", "failures", "mean_cost", "margins"))
    saved = f"Saved {output}."
    if task.has_plant:
        with live_line(lambda: "Finding the margins."):
            assessment, linear = assess(policy, task), linear_margins(policy, task)
        outcomes = assessment.as_built
        episodes, cost = len(outcomes), float(outcomes.cost.mean())
        fields |= {"episodes": episodes, "failures": outcomes.failures, "mean_cost": cost}
        is_cut = assessment.duration_s < task.file.episode_steps * task.interface.period_s
        tried = counted(episodes, "fresh episode")
        tried += f", cut to {amount(assessment.duration_s, 's')}" * is_cut
        lines.append(
            f"In {tried}: {counted(outcomes.failures, 'failure')}, "
            f"mean cost {amount(cost, task.file.cost.unit, 5)}."
        )
        lines += margin_lines(assessment, linear)
        fields["margins"] = margin_fields(assessment, linear)
        named = ["--task", task_name] * task.model.runs_code
        saved += f" Next: {command_line('eval', output, *named)}"
    show("\n".join([*lines, saved]), as_json, fields)
    return True


COMMANDS = {"design": design}
