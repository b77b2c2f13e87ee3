"""A map of a command over two inputs, with the parts that training never visited."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ...controller import Knots
from ...controller.interface import Scale
from ...controller.jit import Ints, IntTable
from ...controller.policy import counts_of
from ...sim import Trace
from .figures import INK, Figure, figure, input_axis, numbers
from .table_law import TableLaw

_MAX_CELLS = 200  # along each side
_SMOOTH_CELLS = 80  # along an interpolated input
_MAX_DOTS = 500
_SIGNED = [[0, "#6aa6de"], [0.5, "#f7f7f5"], [1, "#ee8f73"]]
_UNSIGNED = [[0, "#f7f7f5"], [1, "#ee8f73"]]


@dataclass(frozen=True)
class PolicyMap:
    figure: Figure
    held: list[tuple[str, float, str]]  # the name, value and unit of each input that is not drawn


def policy_map(law: TableLaw, typical: Trace) -> PolicyMap:
    """Over two inputs that matter most in this episode, with the others at their medians."""
    interface = law.interface
    path = counts_of(interface, typical)
    if not len(path):  # it failed on its first sample
        middles = [interface.scales[n].nearest(sum(interface.span(n)) / 2) for n in interface.names]
        path = np.array([middles])
    centre = np.sort(path, axis=0)[len(path) // 2]
    path = path[:: -(-len(path) // _MAX_DOTS)]
    used = [name for name in interface.names if law.axes_of(name)]
    drawn = _inputs_to_draw(law, used, path, centre)

    edges = [_edges(law, name) for name in drawn]
    grids = np.meshgrid(*((ends[:-1] + ends[1:] - 1) // 2 for ends in edges))
    counts = np.tile(centre, (grids[0].size, 1))
    for name, grid in zip(drawn, grids, strict=True):
        counts[:, interface.index(name)] = grid.ravel()
    shape = (-1, len(edges[0]) - 1)

    def values(name: str, at: Any) -> list[float | None]:
        return numbers(map(interface.scales[name].value, at))

    # A cell begins half a count before the first count that falls in it.
    sides = [values(name, ends - 0.5) for name, ends in zip(drawn, edges, strict=True)]
    dots = [values(name, path[:, interface.index(name)]) for name in drawn]
    axes = [input_axis(interface, name, showgrid=False, zeroline=False) for name in drawn]
    if len(drawn) == 1:
        sides, dots = [*sides, [0.0, 1.0]], [*dots, [0.5] * len(path)]
        axes.append({"visible": False})
    for settings, side in zip(axes, sides, strict=True):
        ends = np.array([side[0], side[-1]], float)
        settings["range"] = numbers(np.log10(ends) if settings.get("type") == "log" else ends)

    traces = [_heatmap(law, law.commands(counts).reshape(shape), sides)]
    if law.policy.history.visited.size:
        traces += _hatching(law, law.unvisited_tables(counts).reshape(shape), sides)
    marker = {"size": 4, "color": INK, "opacity": 0.55}
    traces.append(
        {"name": "the typical episode", "x": dots[0], "y": dots[1], "mode": "markers"}
        | {"marker": marker, "hoverinfo": "skip"}
    )
    undrawn = [
        (
            name,
            _rounded(interface.scales[name], centre[interface.index(name)]),
            interface.unit(name),
        )
        for name in used
        if name not in drawn
    ]
    height_px = 480 if len(drawn) == 2 else 260
    return PolicyMap(
        figure(traces, height_px, xaxis=axes[0], yaxis=axes[1], showlegend=True), undrawn
    )


def _inputs_to_draw(law: TableLaw, used: list[str], path: IntTable, centre: Ints) -> list[str]:
    """The strongest input, with its rate or source to make a phase plane, or else the next."""
    coarse = [signal.name for signal in law.interface.signals if signal.categories]
    first, *others = sorted(
        used, key=lambda name: (name in coarse, -_influence(law, name, path, centre))
    )
    planes = [{item.name, *item.of} for item in law.interface.inputs if item.kind == "rate"]
    partners = [name for name in others if {first, name} in planes] or others
    return [name for name in used if name in (first, *partners[:1])]


def _influence(law: TableLaw, name: str, path: IntTable, centre: Ints) -> float:
    """How much the episode's commands would differ if this input stood still."""
    index, frozen = law.interface.index(name), path.copy()
    frozen[:, index] = centre[index]
    return float(np.abs(law.requests(frozen) - law.requests(path)).mean())


def _edges(law: TableLaw, name: str) -> Ints:
    """The first count of each cell of the map, then the end. They are the tables' own if few."""
    axes = law.axes_of(name)
    steps = {point for axis in axes if not isinstance(axis, Knots) for point in axis.points}
    knots = [axis.points for axis in axes if isinstance(axis, Knots)]
    # The nearer knot, whose visits are shown, changes halfway between two.
    steps |= {(low + high + 1) // 2 for points in knots for low, high in pairwise(points)}
    edges = law.cell_edges(name, sorted(steps))
    if knots:
        edges = [*edges, *np.linspace(edges[0], edges[-1], _SMOOTH_CELLS + 1)]
    edges = np.unique(np.array(edges).astype(np.int64))
    if len(edges) > _MAX_CELLS + 1:
        return np.unique(np.linspace(edges[0], edges[-1], _MAX_CELLS + 1).astype(np.int64))
    return edges


def _rounded(scale: Scale, count: int) -> float:
    """The shortest decimal that has this count, so that second gear is 2 and not 2.00003."""
    value = scale.value(count)
    shortest = (0.0, *(float(f"{value:.{digits}g}") for digits in range(1, 8)))
    return next((short for short in shortest if abs(scale.position(short) - count) <= 0.51), value)


def _heatmap(law: TableLaw, commands: np.ndarray, sides: list[Any]) -> dict[str, Any]:
    low, high = law.command.span
    if law.block.head.increment:
        high = float(np.abs(commands).max()) or high - low
        low = -high
    elif low < 0 < high:
        low, high = -max(-low, high), max(-low, high)
    return {
        "type": "heatmap",
        "x": sides[0],
        "y": sides[1],
        "z": [numbers(row) for row in commands],
        "zmin": low,
        "zmax": high,
        "colorscale": _SIGNED if low < 0 < high else _UNSIGNED,
        "colorbar": {"title": {"text": law.label, "side": "right"}, "thickness": 14},
        "hoverinfo": "x+y+z",
    }


def _hatching(law: TableLaw, unvisited: np.ndarray, sides: list[Any]) -> list[dict[str, Any]]:
    everywhere = unvisited == len(law.block.tables)
    traces = []
    for name, pattern, marked in (
        ("never visited", "x", everywhere),
        ("never visited in some of the tables", "/", (unvisited > 0) & ~everywhere),
    ):
        x, y = [], []
        for row, (bottom, top) in zip(marked, pairwise(sides[1]), strict=True):
            for start, end in np.flatnonzero(np.diff(row, prepend=0, append=0)).reshape(-1, 2):
                left, right = sides[0][start], sides[0][end]
                x += [left, right, right, left, left, None]
                y += [bottom, bottom, top, top, bottom, None]
        if x:
            fill = {"shape": pattern, "fgcolor": INK, "size": 9, "solidity": 0.16, "fgopacity": 0.8}
            traces.append(
                {"name": name, "x": x, "y": y, "mode": "none", "hoverinfo": "skip"}
                | {"fill": "toself", "fillcolor": "rgba(0,0,0,0)", "fillpattern": fill}
            )
    return traces
