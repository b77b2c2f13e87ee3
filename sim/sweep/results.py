"""The runs of a sweep, and their medians."""

import csv
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple, Self

import scipy

from .job import Figures
from .settings import shown

MEASURES = ("mean_cost", "eval_failures", "failures", "episodes", "steps")
_CONFIDENCE = 0.95


class Median(NamedTuple):
    """The true median lies from `low` to `high` with this chance, whatever the distribution."""

    median: float
    low: float
    high: float
    confidence: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        """The interval is the narrowest pair of ranks with 95 %; with under six values, all."""
        ordered, count = sorted(values), len(values)
        tails = scipy.special.bdtr(range(count), count, 0.5)  # the binomial distribution
        beyond = max(int(tails.searchsorted((1 - _CONFIDENCE) / 2)) - 1, 0)
        confidence = 1 - 2 * float(tails[beyond])
        return cls(median(ordered), ordered[beyond], ordered[-1 - beyond], confidence)


@dataclass(frozen=True)
class Run:
    seed: int
    figures: Figures | None  # None until it has run to its end
    policy: Path | None = None
    error: str = ""
    unfinished_policy: Path | None = None  # its best, if it did not learn


@dataclass(frozen=True)
class Trial:
    """One setting, and its run for each seed."""

    setting: Mapping[str, Any]
    runs: list[Run]

    @property
    def finished(self) -> list[Figures]:
        return [run.figures for run in self.runs if run.figures]

    @property
    def learned(self) -> int:
        return sum(figures.learned for figures in self.finished)

    def median(self, measure: str) -> Median | None:
        """Of one of `MEASURES`. A run that did not learn counts as infinite, and is not dropped."""
        values = [getattr(item, measure) if item.learned else math.inf for item in self.finished]
        return Median.of(values) if values else None


@dataclass(frozen=True)
class Sweep:
    trials: list[Trial]
    reused: int  # runs that an earlier sweep had finished
    folder: Path

    @property
    def runs(self) -> list[Run]:
        return [run for trial in self.trials for run in trial.runs]

    @property
    def ok(self) -> bool:
        """Every run came to its end, whether it learned or not."""
        return all(run.figures for run in self.runs)

    @property
    def ranked(self) -> list[Trial]:
        """By the median of the failures in evaluation, then of the cost."""

        def rank(trial: Trial) -> list[float]:
            medians = map(trial.median, ("eval_failures", "mean_cost"))
            return [*(item.median if item else math.inf for item in medians), -trial.learned]

        return sorted(self.trials, key=rank)

    def csv_text(self) -> str:
        """A row for each finished run. `shown` quotes any text that could pass for a formula."""
        text, names = io.StringIO(), list(Figures.model_fields)
        rows = csv.writer(text, lineterminator="\n")
        rows.writerow([*self.trials[0].setting, "seed", *names, "policy"])
        for trial in self.trials:
            for run in (run for run in trial.runs if run.figures):
                figures = [getattr(run.figures, name) for name in names]
                policy = run.policy and f"{run.policy.parent.name}/{run.policy.name}"
                rows.writerow([*map(shown, trial.setting.values()), run.seed, *figures, policy])
        return text.getvalue()
