"""The margins, in words and as ladders of the amounts tried."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ...sim import Task
from ...sim.analysis import Change, Margin, Margins, MarginTrial, Reach, Result
from ..console import counted

_TIMES = "\N{MULTIPLICATION SIGN}"
_MINUS = "\N{MINUS SIGN}"


@dataclass(frozen=True)
class Rung:
    text: str
    result: str
    detail: str


@dataclass(frozen=True)
class Ladder:
    controller: str
    down: list[Rung]  # from the lowest amount up
    up: list[Rung]
    words: str


@dataclass(frozen=True)
class MarginRow:
    title: str
    given: str
    ladders: list[Ladder]


def margin_rows(margins: Margins, task: Task) -> list[MarginRow]:
    """A row for each change. There are none if no controller has margins."""
    controllers = [("policy", margins.policy)]
    if task.baseline is not None and margins.baseline is not None:
        controllers.append((task.baseline.name, margins.baseline))
    rows = []
    for change in margins.changes:
        ladders = [
            _ladder(name, found.margin(change.kind, change.name))
            for name, found in controllers
            if found.margins
        ]
        if ladders:
            rows.append(MarginRow(_title(change, task), _given(change), ladders))
    return rows


def _title(change: Change, task: Task) -> str:
    which = f" of {change.name}" * (len(task.interface.commands) > 1)
    match change.kind:
        case "delay":
            return f"Extra delay{which} ({task.interface.period_s:g} s samples)"
        case "gain":
            return f"Drive gain{which}"
        case "reversal":
            return f"Reversed drive{which}"
        case "offset":
            unit = task.interface.unit(change.name)
            return f"Offset of {change.name}" + (f" ({unit})" if unit else "")
        case "parameter":
            return change.name


def _given(change: Change) -> str:
    if change.kind == "reversal":
        return ""
    value: Any = change.given
    if isinstance(value, Mapping):
        value = next(iter(value.values()))
        ends = (_number(min(value), ".4g"), _number(max(value), ".4g"))
        return "task: {} to {}".format(*ends)
    if isinstance(value, tuple):
        return f"all {counted(len(value), 'value')} together"
    return f"task: {_number(value, '.4g')}"


def _ladder(controller: str, margin: Margin) -> Ladder:
    change = margin.change
    down, up = _rungs(change, change.down, margin.down), _rungs(change, change.up, margin.up)
    return Ladder(controller, down[::-1], up, _words(margin))


def _rungs(change: Change, ladder: tuple[float, ...], reach: Reach) -> list[Rung]:
    tried = [
        Rung(_amount(change, trial.amount), trial.result, _detail(trial)) for trial in reach.trials
    ]
    return tried + [Rung(_amount(change, x), "untried", "not tried") for x in ladder[len(tried) :]]


def _detail(trial: MarginTrial) -> str:
    if math.isnan(trial.mean_cost):
        return "failed: the plant raised an error"
    ringing = f"{trial.ringing} ringing, " * bool(trial.ringing)
    failures = counted(trial.failures, "failure")
    return f"{trial.result}: {failures}, {ringing}mean cost {trial.mean_cost:.4g}"


def _words(margin: Margin) -> str:
    change = margin.change
    reaches = [reach for reach in (margin.down, margin.up) if reach.trials]
    if not reaches:
        return "it cannot be changed"
    if change.kind == "reversal":
        return "yes" if margin.down.trials[0].result == Result.SURVIVED else "no"
    if all(reach.survived is None for reach in reaches):
        return "none"
    ends = [
        _amount(change, reach.survived) + (" (at least)" if reach.at_least else "")
        if reach.survived is not None
        else (f"{_TIMES}1" if change.is_factor else "0")
        for reach in reaches
    ]
    return " to ".join(ends) if len(ends) == 2 else f"up to {ends[0]}"


def _amount(change: Change, amount: float) -> str:
    return _TIMES + _number(amount, "g") if change.is_factor else _number(amount, "+g")


def _number(value: float, form: str) -> str:
    return format(value, form).replace("-", _MINUS)
