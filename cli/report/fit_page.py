"""The page that `fit --report` writes."""

import numpy as np

from ...sim import Fit
from ..console import drawn_plants, error_rows, errors_caption, opening, parameter_rows
from .figures import BASELINE_COLOUR, INK, POLICY_COLOUR, Figure, label
from .rendering import render
from .timelines import line, stacked


def fit_page_text(result: Fit) -> str:
    return render(
        "fit.html.j2",
        result=result,
        opening=opening(result),
        parameters=parameter_rows(result),
        drawn_plants=drawn_plants(result),
        caption=errors_caption(result),
        errors=error_rows(result),
        predictions=_predictions(result),
    )


def _predictions(result: Fit) -> Figure:
    check, interface, traces = result.check, result.given.interface, []
    for panel, item in enumerate(check.signals.values(), 1):
        for name, values, colour in (
            ("the task as it was", item.given, BASELINE_COLOUR),
            ("measured", item.measured, INK),
            ("fitted", item.fitted, POLICY_COLOUR),
        ):
            legend = {"name": name, "legendgroup": name, "showlegend": panel == 1}
            traces.append(line(check.time_s, values, panel, colour) | legend)
    for panel, values in enumerate(np.atleast_2d(check.commands.T), len(check.signals) + 1):
        traces.append(line(check.time_s, values, panel, INK))
        traces[-1]["line"]["shape"] = "hv"  # a command holds until the next
    titles = [label(name, interface.unit(name)) for name in check.signals]
    titles += [label(command.name, command.unit) for command in interface.commands]
    return stacked(traces, titles, [])
