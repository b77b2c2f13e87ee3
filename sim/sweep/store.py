"""A sweep's folder. Each run is stored whole as it ends, under a name for all that decides it."""

import json
from pathlib import Path

from ...controller import InputError
from ...controller.support import check_writable, write_atomically
from ..training import UNFINISHED_SUFFIX
from .job import Figures, Outcome
from .results import Run, Sweep

FORMAT_VERSION = 1
TABLE = "results.csv"
_MAX_RECORD_BYTES = 2**16


class Store:
    """Raises InputError unless the folder is new, empty or a sweep's."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._runs = folder, folder / "sweep-runs"
        try:
            if folder.is_dir() and any(folder.iterdir()) and not self._runs.is_dir():
                raise InputError(f"{folder} holds other files; give a sweep a folder of its own")
            self._runs.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make the folder {folder}: {error.strerror}") from None
        check_writable(folder / TABLE)

    def find(self, key: str, seed: int) -> Run | None:
        """A run whose files are missing or damaged is not found, and so is done again."""
        record, policy = self._paths(key, seed)
        try:
            with record.open("rb") as file:
                figures = Figures.parse(json.loads(file.read(_MAX_RECORD_BYTES))["figures"])
        except (OSError, ValueError, KeyError, TypeError, RecursionError):
            return None
        if figures.learned and not policy.is_file():
            return None
        return _run(seed, figures, policy)

    def keep(self, key: str, seed: int, outcome: Outcome) -> Run:
        """One that went wrong is not stored, so that the next sweep tries it again."""
        if outcome.figures is None:
            return Run(seed, None, error=outcome.error)
        record, policy = self._paths(key, seed)
        if outcome.policy:
            path = policy if outcome.figures.learned else policy.with_suffix(UNFINISHED_SUFFIX)
            write_atomically(path, outcome.policy)
        facts = {"version": FORMAT_VERSION, "figures": dict(outcome.figures)}
        write_atomically(record, json.dumps(facts).encode())
        return _run(seed, outcome.figures, policy)

    def write_table(self, sweep: Sweep) -> None:
        write_atomically(self._folder / TABLE, sweep.csv_text().encode())

    def _paths(self, key: str, seed: int) -> tuple[Path, Path]:
        return self._runs / f"{key}-{seed}.json", self._runs / f"{key}-{seed}.policy"


def _run(seed: int, figures: Figures, policy: Path) -> Run:
    if figures.learned:
        return Run(seed, figures, policy)
    unfinished = policy.with_suffix(UNFINISHED_SUFFIX)
    return Run(seed, figures, unfinished_policy=unfinished if unfinished.is_file() else None)
