"""The entries of a linear plant's A and B, which a fit treats as its parameters."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

from ..engine import PlantModel, find_plant_model
from ..task import Keys, Task


class MatrixEntries:
    """They are named as A_2_1 and B_2, counting from 1. Any other plant has none."""

    def __init__(self, task: Task) -> None:
        self._task = task
        plant = task.file.plant
        matrices = ("A", "B") if plant["model"] == "linear" else ()
        found = [item for key in matrices for item in _numbers(plant[key], (key,))]
        self.keys = {_name(keys): keys for keys, _ in found}  # that lead from [plant]
        self.given = {_name(keys): value for keys, value in found}

    def model(self, values: Mapping[str, float], period_s: float) -> PlantModel:
        """The linear plant with these entries. Raises InputError."""
        file, plant = self._task.file, copy.deepcopy(self._task.file.plant)
        for name, (*outer, last) in self.keys.items():
            row: Any = plant
            for key in outer:
                row = row[key]
            row[last] = values[name]
        given = {key: getattr(file, key) for key in file.model_fields_set}
        return find_plant_model(given | {"plant": plant, "period_s": period_s}, None)


def _numbers(given: Any, keys: Keys) -> Iterator[tuple[Keys, float]]:
    if isinstance(given, dict | list):
        for key, item in given.items() if isinstance(given, dict) else enumerate(given):
            yield from _numbers(item, (*keys, key))
    else:
        yield keys, float(given)


def _name(keys: Keys) -> str:
    return "_".join([str(keys[0]), *(str(key + 1) for key in keys if isinstance(key, int))])
