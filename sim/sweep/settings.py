"""The settings of a sweep: which keys of a task file vary, and the task that each choice gives."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import InputError
from ...controller.support import MAX_DEPTH, load_toml, unknown, within
from ..task import Keys, Task, TaskFile, edited, toml_text

MOST_SETTINGS = 2000


@dataclass(frozen=True)
class Between:
    """A range to draw from: evenly, or with `log` evenly in its logarithm."""

    low: float
    high: float
    log: bool = False

    def __post_init__(self) -> None:
        if not (-math.inf < self.low < self.high < math.inf) or (self.log and self.low <= 0):
            raise InputError(
                f"{self.low:g}..{self.high:g} is no range: write the lower end first, and keep a "
                "logarithmic one above 0"
            )

    def at(self, fraction: float, is_whole: bool) -> float:
        low, high = self.low - is_whole / 2, self.high + is_whole / 2
        value = low * (high / low) ** fraction if self.log else low + fraction * (high - low)
        # So few digits that a table can show the very value.
        digits = 4 + max(0, math.floor(math.log10(max(abs(low), abs(high)) / (high - low))))
        value = min(max(value if is_whole else float(f"{value:.{digits}g}"), self.low), self.high)
        return round(value) if is_whole else float(value)


Vary = Mapping[str, Sequence[Any] | Between]


@dataclass(frozen=True)
class Setting:
    values: Mapping[str, Any]
    text: str  # of its task


def settings_of(task: Task, vary: Vary, random: int | None, seed: int) -> list[Setting]:
    """Every combination, or so many drawn at random. Raises InputError unless all are valid."""
    data = load_toml(task.text)
    keys = {name: _keys(data, name) for name in vary}
    if ("plant", "model") in keys.values() or ("plant",) in keys.values():
        raise InputError("a sweep cannot change which plant a task has; sweep each task by itself")
    vary = {name: _plain(name, given) for name, given in vary.items()}

    def checked(values: Mapping[str, Any]) -> tuple[Setting, str]:
        """With its learner. The task's own plant model serves, since a new one would compile."""
        with within(", ".join(f"{name}={shown(value)}" for name, value in values.items())):
            text = edited(task.text, {keys[name]: value for name, value in values.items()})
            file = TaskFile.completed(load_toml(text), task.model)
            learner = Task(task.name, text, file, task.model, task.folder).default_learner
        return Setting(values, text), learner

    def is_whole(name: str, span: Between) -> bool:
        """Whether its ends are whole numbers, and the task takes no others there."""
        if span.low % 1 or span.high % 1:
            return False
        try:
            checked({name: span.low + 0.5})
        except InputError:
            return True
        return False

    if random is None:
        choices = _grid(vary)
    else:
        spans = {name: span for name, span in vary.items() if isinstance(span, Between)}
        choices = _draws(vary, random, seed, [n for n, s in spans.items() if is_whole(n, s)])
    found = [checked(values) for values in {repr(item): item for item in choices}.values()]
    learners = {learner for _, learner in found}
    for name, (first, *rest) in keys.items():
        if first == "learners" and rest and rest[0] not in learners:
            raise InputError(f"{name} would change nothing: no run learns with {rest[0]}")
    return [setting for setting, _ in found]


def shown(value: Any) -> str:
    return value if isinstance(value, str) and value.isidentifier() else toml_text(value)


def _plain(name: str, given: Sequence[Any] | Between) -> Sequence[Any] | Between:
    if isinstance(given, Between):
        return given
    if isinstance(given, str) or not np.iterable(given) or not len(given := list(given)):
        raise InputError(f"{name} needs a list of values, or a range")
    return [item.tolist() if isinstance(item, np.generic | np.ndarray) else item for item in given]


def _grid(vary: Vary) -> list[dict[str, Any]]:
    lists = {name: given for name, given in vary.items() if not isinstance(given, Between)}
    for name in vary.keys() - lists.keys():
        raise InputError(f"{name} has a range, so say how many settings to draw with --random N")
    _check_count(math.prod(map(len, lists.values())))
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def _draws(vary: Vary, count: int, seed: int, whole: Sequence[str]) -> list[dict[str, Any]]:
    """More draws begin with the same ones, so a sweep can be extended."""
    if not vary:
        raise InputError("there is nothing to draw at random: no key varies")
    _check_count(count)
    return [
        {
            name: given.at(fraction, name in whole)
            if isinstance(given, Between)
            else given[int(fraction * len(given))]
            for (name, given), fraction in zip(vary.items(), fractions, strict=True)
        }
        for fractions in np.random.default_rng(seed).random((count, len(vary))).tolist()
    ]


def _check_count(count: int) -> None:
    if not 1 <= count <= MOST_SETTINGS:
        raise InputError(f"a sweep has 1 to {MOST_SETTINGS:,} settings, not {count:,}")


def _keys(data: Any, name: str) -> Keys:
    """An item of a list goes by its name, by what it is `of`, or by its number from 1."""
    if name.count(".") >= MAX_DEPTH:
        raise InputError(f"{name!r:.60} has more than {MAX_DEPTH} parts")
    keys: list[str | int] = []
    for key in name.split("."):
        if isinstance(data, list):
            items = {str(index + 1): index for index in range(len(data))}
            for index, item in enumerate(data):
                if isinstance(item, dict):
                    items.setdefault(str(item.get("name", item.get("of", index + 1))), index)
            if key not in items:
                raise InputError(f"{name}: {unknown('item', key, items)}")
            keys.append(items[key])
            data = data[items[key]]
        elif isinstance(data, dict) and key:
            keys.append(key)
            data = data.get(key, {})
        else:
            raise InputError(f"{name!r} is no key of a task file, such as plant.mass_kg")
    return tuple(keys)
