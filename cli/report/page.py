"""Putting the parts of the report into its template."""

from pathlib import Path

import jinja2
from plotly.offline import get_plotlyjs

from ...controller import Policy
from ...sim import Evaluation
from ...sim.margins import MAX_COST_RATIO, margins
from ..output import amount, counted
from .contributions import contributions_figure
from .learning_curve import learning_figure
from .margin_table import margin_rows
from .policy_map import policy_map
from .responses import responses


def page_text(policy: Policy, evaluation: Evaluation) -> str:
    task = evaluation.task
    typical, worst = responses(policy, evaluation)
    found = margins(policy, task, evaluation.seed)
    return template("report.html.j2").render(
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
        plotly_js=get_plotlyjs(),
    )


def template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(counted=counted, amount=amount)
    return environment.get_template(name)
