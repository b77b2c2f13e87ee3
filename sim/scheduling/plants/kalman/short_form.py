"""[[plant.targets]]: a small table for each target, in place of block-diagonal matrices."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

import numpy as np
import scipy
from pydantic import Field, model_validator

from .....controller import InputError
from .....controller.support import Count, Model, NonNegative
from ....engine import MAX_LARGE_SIZE, Matrix, check_covariance, check_shape
from .sensor import Sensor, ShortName

MAX_TARGETS = 128
_MATRICES = "A", "W", "P0", "L"


class TargetTable(Sensor):
    count: Annotated[Count, Field(le=MAX_TARGETS)] = 1
    states: tuple[ShortName, ...] | None = None
    A: Matrix
    W: Matrix
    P0: Matrix
    L: Matrix
    cost: NonNegative = 0.0

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        size, rows = len(self.A), len(self.C)
        check_shape("A", self.A, size, size, "it takes the state to the next")
        for key in _MATRICES[1:]:
            check_shape(key, getattr(self, key), size, size, "the size of A")
            check_covariance(key, getattr(self, key))
        check_shape("C", self.C, rows, size, "a column for each of A's")
        check_shape("R", self.R, rows, rows, "a row for each of C's")
        check_covariance("R", self.R)
        if self.states is not None and len(self.states) != size:
            raise InputError(f"states has {len(self.states)} names, but A has {size} rows")
        return self


class _Tables(Model):
    targets: Annotated[tuple[TargetTable, ...], Field(min_length=1, max_length=MAX_TARGETS)]


def expanded(plant: Mapping[str, Any]) -> dict[str, Any]:
    """The keys of [plant], with those that its targets stand for. Raises InputError."""
    for key in (*_MATRICES, "states", "sensors", "C", "R"):
        if key in plant:
            raise InputError(f"with [[plant.targets]], each target has its own keys; remove {key}")
    tables = _Tables.parse({"targets": plant["targets"]}).targets
    each = [(table, number) for table in tables for number in range(1, table.count + 1)]
    size = sum(len(table.A) for table, _ in each)
    if len(each) > MAX_TARGETS or size > MAX_LARGE_SIZE:
        raise InputError(
            f"it has {len(each)} targets with {size} states; the limits are {MAX_TARGETS} and "
            f"{MAX_LARGE_SIZE}"
        )
    states, sensors = [], []
    for table, number in each:
        name = f"target{len(sensors) + 1}"
        if table.name:
            name = f"{table.name}{number if table.count > 1 else ''}"
        if any(sensor["name"] == name for sensor in sensors):
            raise InputError(f"two targets would be called {name}")
        rows = np.pad(table.C, ((0, 0), (len(states), size - len(states) - len(table.A))))
        own = table.model_dump(include=set(Sensor.model_fields), exclude_unset=True)
        sensors.append(own | {"name": name, "C": rows.tolist(), "cost": table.cost})
        numbered = (f"x{state}" for state in range(1, len(table.A) + 1))
        states += [f"{name}_{state}" for state in table.states or numbered]
    blocks = {key: [getattr(table, key) for table, _ in each] for key in _MATRICES}
    whole = {key: np.asarray(scipy.linalg.block_diag(*blocks[key])).tolist() for key in blocks}
    return {
        "numbered": True,
        **plant,
        **whole,
        "targets": tables,
        "states": states,
        "sensors": sensors,
    }
