"""The pages of a policy: with an evaluation, and of its file alone."""

from ...controller import Policy
from ...controller.design import MAX_RINGING, RINGING_CHATTER, RINGING_ERROR
from ...sim import Evaluation
from ...sim.analysis import (
    MAX_COST_RATIO,
    Assessment,
    LinearMargins,
    assess,
    linear_margins,
    margins,
)
from .blocks import block_rows
from .clips import episode_clips
from .contributions import contributions_figure
from .learning_curve import learning_figure
from .linear_section import loop_sections, rest_values
from .margin_table import margin_rows
from .motion import cost_of, motion_sections
from .policy_map import policy_map
from .rendering import render
from .responses import responses
from .step_response import step_response
from .table_law import table_laws


def policy_page_text(policy: Policy) -> str:
    cost = cost_of(policy)
    return render(
        "policy.html.j2",
        policy=policy,
        learning=learning_figure(policy, cost.unit),
        blocks=block_rows(policy),
        **motion_sections(policy, cost),
    )


def page_text(
    policy: Policy, evaluation: Evaluation, known: tuple[Assessment, LinearMargins] | None
) -> str:
    task = evaluation.task
    typical, worst = responses(policy, evaluation)
    found = margins(policy, task, evaluation.seed)
    policies = {} if task.is_scheduler else {"policy": policy}
    if policies and task.baseline and task.baseline.policy:
        policies[task.baseline.name] = task.baseline.policy
    assessments, linear = {}, {}
    for name, item in policies.items():
        assessments[name], linear[name] = (item is policy and known) or (
            assess(item, task, evaluation.seed),
            linear_margins(item, task),
        )
    # On another task, the cost of training may have had another unit.
    unit = task.file.cost.unit if task.text == policy.origin.task_text else ""
    episodes = episode_clips("The policy: a typical episode, simulated", typical.trace)
    episodes += episode_clips("The policy: its worst episode, simulated", worst.trace)
    laws = table_laws(policy)
    is_mapped = len(laws) == len(policy.interface.commands)
    return render(
        "report.html.j2",
        policy=policy,
        task=task,
        evaluation=evaluation,
        learning=learning_figure(policy, unit),
        responses=[typical, worst],
        blocks=block_rows(policy),
        laws=[(law, policy_map(law, typical.trace), contributions_figure(law)) for law in laws],
        steps=None if is_mapped else step_response(policy, typical.trace),
        assessments=assessments,
        linear=linear,
        loops=loop_sections(linear, task.interface.period_s),
        rest=rest_values(linear, task.interface),
        ringing=(RINGING_ERROR, RINGING_CHATTER, MAX_RINGING),
        margins=found,
        margin_rows=margin_rows(found, task),
        max_cost_ratio=MAX_COST_RATIO,
        **motion_sections(policy, task.file.cost, episodes),
    )
