"""Training a task over seeds and settings, here or on a Dask cluster. See `docs/learners.md`."""

import queue
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...controller import InputError
from ...controller.support import StrPath
from ..engine import Interrupted, Interrupts, cores, digests_of
from ..task import MAX_EPISODES, Task, check_seed
from .cluster import Cluster
from .job import Job, Outcome
from .local import Local
from .results import MEASURES, Median, Run, Sweep, Trial
from .settings import Between, Vary, settings_of, shown
from .store import Store

MOST_RUNS = 100_000
MOST_WORKERS = 1024
_MOST_UNDER_WAY = 4096
_LOOK_S = 0.1  # between looks for an interrupt

Name = tuple[str, int]  # of a run: its job's key, and its seed


def sweep(
    task: Task,
    vary: Vary | None = None,
    *,
    output: StrPath,
    seeds: int = 5,
    random: int | None = None,
    seed: int = 0,
    episodes: int = 1000,
    max_episodes: int | None = None,
    workers: int | None = None,
    cluster: Any = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> Sweep:
    """Train each setting with `seeds` seeds from `seed` on, and evaluate all on the same episodes.

    `vary` gives keys of the task file, such as "plant.mass_kg", a list of values or a `Between`.
    The settings are every combination, or else `random` draws. Runs that the folder `output` holds
    already are not done again. `cluster` is a Dask scheduler's address, or a client. `on_progress`
    gets how many runs have ended, and of how many. Raises InputError before any long work, and
    Interrupted, which holds the result so far, after Ctrl-C.
    """
    _check(seeds, seed, episodes, max_episodes, workers, cluster)
    settings = settings_of(task, vary or {}, random, seed)
    if len(settings) * seeds > MOST_RUNS:
        raise InputError(f"a sweep has up to {MOST_RUNS:,} runs, not {len(settings) * seeds:,}")
    files = {str(path): path.read_bytes() for path in task.plant_files}
    folder, digests = task.folder and str(task.folder), digests_of(files)
    first = Job(task.name, "", folder, seed, episodes, max_episodes, version("rigloop"))
    firsts = [replace(first, text=setting.text) for setting in settings]
    keys, numbers = [job.key(digests) for job in firsts], range(seed, seed + seeds)
    # Seed by seed, so that a sweep that is cut short has something of each setting.
    jobs = {
        (key, number): replace(job, seed=number)
        for number in numbers
        for key, job in zip(keys, firsts, strict=True)
    }
    pool = Local(workers or cores(), files) if cluster is None else Cluster(cluster, files)
    with Interrupts() as interrupts, closing(pool):
        store = Store(Path(output))
        runs = {name: run for name in jobs if (run := store.find(*name))}
        reused, report = len(runs), on_progress or (lambda *_: None)
        report(len(runs), len(jobs))
        left = {name: job for name, job in jobs.items() if name not in runs}
        for name, outcome in _outcomes(pool, left, interrupts):
            runs[name] = store.keep(*name, outcome)
            report(len(runs), len(jobs))
        trials = [
            Trial(setting.values, [runs.get((key, n), Run(n, None)) for n in numbers])
            for setting, key in zip(settings, keys, strict=True)
        ]
        result = Sweep(trials, reused, Path(output))
        store.write_table(result)
    if interrupts.received:
        raise Interrupted(result)
    return result


def _outcomes(
    pool: Local | Cluster, jobs: Mapping[Name, Job], interrupts: Interrupts
) -> Iterable[tuple[Name, Outcome]]:
    """As they come, until all have or the sweep is interrupted."""
    waiting, under_way = [*jobs.items()][::-1], 0
    ended: queue.SimpleQueue[tuple[Name, Outcome]] = queue.SimpleQueue()
    while (waiting or under_way) and not (interrupts.received and ended.empty()):
        while waiting and under_way < _MOST_UNDER_WAY and not interrupts.received:
            name, job = waiting.pop()
            pool.submit(job, partial(lambda name, outcome: ended.put((name, outcome)), name))
            under_way += 1
        with suppress(queue.Empty):
            yield ended.get(timeout=_LOOK_S)
            under_way -= 1


def _check(
    seeds: int,
    seed: int,
    episodes: int,
    max_episodes: int | None,
    workers: int | None,
    cluster: Any,
) -> None:
    for name, value, most in (
        ("seeds", seeds, MOST_RUNS),
        ("episodes", episodes, MAX_EPISODES),
        ("max_episodes", max_episodes, 10**9),
        ("workers", workers, MOST_WORKERS),
    ):
        if value is not None and not 1 <= value <= most:
            raise InputError(f"{name} must be from 1 to {most:,}, not {value}")
    check_seed(seed)
    check_seed(seed + seeds - 1)
    if cluster is not None and workers is not None:
        raise InputError("a cluster has its own workers, so give either it or a number of workers")


__all__ = ["MEASURES", "Between", "Median", "Run", "Sweep", "Trial", "shown", "sweep"]
