"""The page that `eval --report` writes."""

from ...controller import Policy
from ...sim import Evaluation
from ...sim.analysis import MAX_COST_RATIO, margins
from .contributions import contributions_figure
from .learning_curve import learning_figure
from .margin_table import margin_rows
from .policy_map import policy_map
from .rendering import render
from .responses import responses


def page_text(policy: Policy, evaluation: Evaluation) -> str:
    task = evaluation.task
    typical, worst = responses(policy, evaluation)
    found = margins(policy, task, evaluation.seed)
    return render(
        "report.html.j2",
        policy=policy,
        task=task,
        evaluation=evaluation,
        learning=learning_figure(policy, task),
        responses=[typical, worst],
        map=policy_map(policy, typical.trace),
        contributions=contributions_figure(policy),
        margins=found,
        margin_rows=margin_rows(found, task),
        max_cost_ratio=MAX_COST_RATIO,
    )
