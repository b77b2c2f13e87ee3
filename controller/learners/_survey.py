"""Choosing a learner's inputs, and the span of each, from pilot episodes."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ..interface import Interface
from ..policy import Trace, counts_of
from ._grid import Division, GridSettings, categories_of

Settings = TypeVar("Settings", bound=GridSettings)

MAX_INPUTS = 6
_OUTLIER_FRACTION = 0.05  # at each end, such as a filter's first steps
_FEWEST_COUNTS = 32  # in a span, so that it can be divided
_UNEXPLAINED_FRACTION = (
    0.01  # of an input's variance that those already chosen must leave unexplained
)


def surveyed(settings: Settings, interface: Interface, pilot: Sequence[Trace]) -> Settings:
    """The same settings, with `inputs` and the ranges in `grid` filled in where they are not."""
    episodes = [counts_of(interface, trace) for trace in pilot if len(trace.commands)]
    if not episodes:
        return settings
    ends = np.quantile(np.concatenate(episodes), [_OUTLIER_FRACTION, 1 - _OUTLIER_FRACTION], axis=0)
    if settings.inputs is None:
        chosen = _telling_inputs(interface, [counts.clip(*ends) for counts in episodes])
        names = [name for name in interface.names if name in (*chosen, *settings.grid)]
        settings = settings.model_copy(update={"inputs": tuple(names or interface.default_inputs)})
    grid = settings.divisions(interface)
    for name, division in grid.items():
        if not (division.edges or division.range or categories_of(interface, name)):
            span = _span(interface, name, *ends[:, interface.index(name)])
            grid[name] = Division(cells=division.cells, range=span)
    return settings.model_copy(update={"inputs": tuple(grid), "grid": grid})


def _span(interface: Interface, name: str, low: float, high: float) -> tuple[float, float]:
    scale = interface.scales[name]
    width = max(high - low, _FEWEST_COUNTS)
    low = np.clip((low + high - width) / 2, scale.lowest, scale.highest - width)
    return scale.value(low), scale.value(low + width)


def _telling_inputs(interface: Interface, episodes: Sequence[np.ndarray]) -> list[str]:
    """Greedily, those that explain most of how the episodes differ from each other.

    What is the same in all of them at each step, such as the variance of a state that no sensor
    sees, is only a clock.
    """
    names = interface.default_inputs
    steps = min(map(len, episodes))
    counts = np.stack([episode[:steps] for episode in episodes])[
        ..., [*map(interface.index, names)]
    ]
    residuals = (counts - counts.mean(axis=0)).reshape(-1, len(names))
    residuals /= np.maximum(residuals.std(axis=0), 1.0) * np.sqrt(len(residuals))
    chosen = []
    while len(chosen) < MAX_INPUTS:
        overlaps = residuals.T @ residuals
        is_new = overlaps.diagonal() > _UNEXPLAINED_FRACTION
        if not is_new.any():
            break
        explained = np.square(overlaps).sum(axis=0) / np.maximum(
            overlaps.diagonal(), _UNEXPLAINED_FRACTION
        )
        best = int((explained * is_new).round(9).argmax())
        residuals -= np.outer(residuals[:, best], overlaps[best] / overlaps[best, best])
        chosen.append(names[best])
    return chosen
