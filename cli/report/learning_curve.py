"""The plot of how training went."""

from ...controller import Policy
from .figures import FAILURE_COLOUR, POLICY_COLOUR, Figure, axis, figure, label, numbers, on_panel

_FEW_EPISODES = 10  # plotly would put ticks between them


def learning_figure(policy: Policy, unit: str) -> Figure | None:
    """None for a policy that carries no curve. The unit is that of its cost."""
    if not len(policy.history.curve):
        return None
    episodes, failures, _, costs = policy.history.curve.T
    shared = {"x": numbers(episodes), "mode": "lines+markers", "marker": {"size": 3}}
    traces = [
        shared | {"name": "cost", "y": numbers(costs), "line": {"color": POLICY_COLOUR}},
        shared
        | {"name": "failures", "y": numbers(failures), "line": {"color": FAILURE_COLOUR}}
        | on_panel(2),
    ]
    spans_decades = 0 < 30 * costs.min() < costs.max()
    ticks = {"tickformat": ",~r"} | ({"dtick": 1} if episodes[-1] <= _FEW_EPISODES else {})
    return figure(
        traces,
        280,
        showlegend=False,
        grid={"rows": 1, "columns": 2, "pattern": "independent", "xgap": 0.16},
        xaxis=axis("episodes", **ticks),
        yaxis=axis(
            label("mean cost", unit),
            **({"type": "log", "tickformat": "~g"} if spans_decades else {"rangemode": "tozero"}),
        ),
        xaxis2=axis("episodes", matches="x", **ticks),
        yaxis2=axis("failures so far", rangemode="tozero"),
    )
