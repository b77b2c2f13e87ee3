"""Tile coding: layers of one coarse grid, each shifted its own way, and perhaps hashed."""

from collections.abc import Sequence
from math import prod

import numpy as np

from ...jit import IntTable
from ...policy import Cells, Edges, Hashing, Table

_USUAL_SLOTS = 2**16  # a layer with more cells than this is hashed


def displacements(layers: int, inputs: int) -> list[int]:
    """How many quanta each layer is shifted along each input: odd numbers, so that none repeats,
    and different ones, so that the layers do not all lie on the diagonal."""
    odd = list(range(1, max(layers // 2, 2), 2))
    first_three = [odd[min(index, len(odd) - 1)] for index in range(3)]
    return [*first_three, *(odd[index % len(odd)] for index in range(3, inputs))][:inputs]


def layer_axes(grid: Sequence[Cells | Edges], layers: int) -> list[list[Cells | Edges]]:
    """Listed edges and categories are the same in every layer."""
    shifted = [axis.input for axis in grid if isinstance(axis, Cells) and layers > 1]
    moves = dict(zip(shifted, displacements(layers, len(shifted)), strict=True))
    return [
        [
            axis.shifted(layer * moves[axis.input] % layers / layers)
            if isinstance(axis, Cells) and axis.input in moves
            else axis
            for axis in grid
        ]
        for layer in range(layers)
    ]


def layer_hashing(axes: Sequence[Cells | Edges], layer: int, slots: int | None) -> Hashing | None:
    if slots is None and prod(axis.size for axis in axes) <= _USUAL_SLOTS:
        return None
    return Hashing(slots=slots or _USUAL_SLOTS, seed=layer + 1)


def action_columns(actions: int, layers: int, tiles: int | None, inputs: int) -> IntTable:
    """The column of each action in each layer. With `tiles`, the action is tiled like an input."""
    if tiles is None:
        return np.repeat(np.arange(actions)[:, np.newaxis], layers, axis=1)
    quanta = np.linspace(0, tiles * layers - 1, actions).round().astype(np.int64)
    shifts = np.arange(layers) * displacements(layers, inputs + 1)[-1] % layers
    return (quanta[:, np.newaxis] + shifts) // layers


def shared_starts(layers: Sequence[Table]) -> IntTable:
    """Where each axis starts in each layer, if they are all plain shifts of one even grid."""
    cells = [[axis for axis in layer.axes if isinstance(axis, Cells)] for layer in layers]
    grids = {tuple((axis.input, axis.width, axis.size) for axis in axes) for axes in cells}
    is_even = all(len(axes) == len(layer.axes) for axes, layer in zip(cells, layers, strict=True))
    if len(grids) > 1 or not is_even or any(layer.hashing for layer in layers):
        return np.empty((0, 0), np.int64)
    return np.array([[axis.start for axis in axes] for axes in cells], np.int64).T.copy()
