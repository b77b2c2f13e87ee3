"""Plots of what each table adds, for policies that have a table for each input."""

import numpy as np

from ...controller import Knots
from .figures import (
    FAILURE_COLOUR,
    POLICY_COLOUR,
    Figure,
    axis,
    figure,
    input_axis,
    numbers,
    on_panel,
    suffix,
)
from .table_law import TableLaw

_COLUMNS = 3
_ROW_PX = 220
_MARKERS = {
    True: {"size": 7, "color": POLICY_COLOUR},
    False: {"size": 9, "color": "white", "line": {"color": FAILURE_COLOUR, "width": 2}},
}


def contributions_figure(law: TableLaw) -> Figure | None:
    """A panel for each table over one input. None if there is no such table."""
    interface, head = law.interface, law.block.head
    panels = [
        (table, visited)
        for table, visited in zip(law.block.tables, law.visited, strict=True)
        if len(table.axes) == 1 and table.hashing is None
    ]
    if head.choices or not panels:
        return None
    per_count = 1 if head.curve else head.gain * law.command.counts.step
    title = "counts into the output curve" if head.curve else law.label
    columns = min(len(panels), _COLUMNS)
    traces, axes, in_legend = [], {}, set()
    for panel, (table, visited) in enumerate(panels, 1):
        (along,), added = table.axes, table.values[:, 0].astype(float) * per_count
        if isinstance(along, Knots):
            marks = corners = np.array(along.points)
            heights = added
        else:
            edges = law.cell_edges(along.input, along.points) - 0.5
            marks, corners = (edges[:-1] + edges[1:]) / 2, np.repeat(edges, 2)[1:-1]
            heights = np.repeat(added, 2)
        value = interface.scales[along.input].value
        traces.append(
            {"x": numbers(map(value, corners)), "y": numbers(heights), "mode": "lines"}
            | {"line": {"color": POLICY_COLOUR}, "showlegend": False, "hoverinfo": "skip"}
            | on_panel(panel)
        )
        for seen in sorted(set(visited.tolist()), reverse=True):
            name, chosen = "visited" if seen else "never visited", visited == seen
            traces.append(
                {"x": numbers(map(value, marks[chosen])), "y": numbers(added[chosen])}
                | {"name": name, "legendgroup": name, "showlegend": seen not in in_legend}
                | {"mode": "markers", "marker": _MARKERS[seen], "hoverinfo": "x+y"}
                | on_panel(panel)
            )
            in_legend.add(seen)
        axes[f"xaxis{suffix(panel)}"] = input_axis(interface, along.input)
        axes[f"yaxis{suffix(panel)}"] = axis(title if (panel - 1) % columns == 0 else "")
    rows = -(-len(panels) // columns)
    return figure(
        traces,
        60 + _ROW_PX * rows,
        grid={"rows": rows, "columns": columns, "pattern": "independent", "ygap": 0.32},
        showlegend=bool(law.policy.history.visited.size),
        **axes,
    )
