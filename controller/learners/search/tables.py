"""Direct policy search: each command is a sum of tables over the inputs."""

from collections.abc import Sequence

import numpy as np

from ...interface import mirror_signs
from ...policy import Policy, Trace, counts_of
from ...support import InputError
from .._base import Brief
from .output import output_for
from .settings import SearchSettings
from .shapes import Shapes
from .space import Space


class Tables(Space):
    def __init__(self, brief: Brief, settings: SearchSettings) -> None:
        self._interface = interface = brief.interface
        for name in (*settings.rising, *settings.backstops):
            interface.index(name)
        signs = mirror_signs(interface, brief.mirror if settings.mirror else ())
        self._shapes = []
        for command in interface.commands:
            output = output_for(command, settings.switches, settings.curve)
            self._shapes.append(Shapes(interface, command, settings, signs, output))
        self._ends = np.cumsum([item.weight_count for item in self._shapes])
        self.weight_count = int(self._ends[-1])
        if self.weight_count == 0:
            raise InputError("with a mirror, a table needs an input that changes sign")

    def values(self, weights: np.ndarray) -> list[np.ndarray]:
        parts = zip(self._shapes, np.split(weights, self._ends[:-1], axis=1), strict=True)
        return [table for item, part in parts for table in item.values(part)]

    def policy(self, weights: np.ndarray) -> Policy:
        parts = zip(self._shapes, np.split(weights, self._ends[:-1]), strict=True)
        blocks = [item.block(part) for item, part in parts]
        return Policy(self._interface, blocks=blocks)

    def fitted(self, traces: Sequence[Trace]) -> np.ndarray:
        """By least squares, on the steps where a command was not saturated."""
        counts = np.concatenate([counts_of(self._interface, trace) for trace in traces])
        rows, weights = np.concatenate([trace.command_rows for trace in traces]), []
        for command, shapes, sent in zip(
            self._interface.commands, self._shapes, rows.T, strict=True
        ):
            low, high = np.array(command.span, np.float32)
            is_free = (low < sent) & (sent < high)
            used = is_free if is_free.mean() > 0.5 else slice(None)
            weights.append(shapes.fitted(counts[used], sent[used] / command.counts.step))
        return np.concatenate(weights)
