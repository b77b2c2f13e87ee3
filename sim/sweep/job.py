"""One run of a sweep, as it travels to a worker and comes back."""

import hashlib
import json
import tempfile
import threading
import time
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path, PurePath
from typing import NamedTuple

from ...controller import InputError
from ...controller.support import Model, load_toml
from ..analysis import evaluate
from ..engine import Digests, digests_of
from ..task import Task, parse_task
from ..training import train

Files = Mapping[str, bytes]  # that hold a plant, by their full paths
_LOADING = threading.Lock()  # a Python plant's imports go through sys.modules
_MOST_KEPT = 256


class Figures(Model):
    """What a run measured. Those of the evaluation are None unless it learned."""

    learned: bool
    failures: int
    episodes: int
    steps: int
    eval_failures: int | None = None
    mean_cost: float | None = None
    baseline_cost: float | None = None
    took_s: float


class Outcome(NamedTuple):
    figures: Figures | None
    policy: bytes = b""  # marked as unfinished, unless it learned
    error: str = ""  # why there are no figures


@dataclass(frozen=True)
class Job:
    name: str
    text: str
    folder: str | None
    seed: int
    episodes: int
    max_episodes: int | None
    release: str

    def key(self, digests: Digests) -> str:
        """A name for all that decides its result. Comments and layout do not."""
        files_digest = "".join(digest for _, digest in digests)
        decisive = [load_toml(self.text), files_digest, self.episodes, self.max_episodes]
        text = json.dumps(decisive, sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:12]


def perform(job: Job, files: Files) -> Outcome:
    """Whatever goes wrong is this run's outcome, and stops no other."""
    try:
        if job.release != version("rigloop"):
            raise InputError(f"its worker has rigloop {version('rigloop')}, not {job.release}")
        with tempfile.TemporaryDirectory() as scratch:
            return _train_and_evaluate(job, files, Path(scratch))
    except InputError as error:
        return Outcome(None, error=str(error))
    except Exception as error:
        return Outcome(None, error=f"{type(error).__name__}: {error}")


class _Tasks(threading.local):
    """Those that a worker has met. To design a baseline often takes longer than to train."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, tuple[Task, Task]] = {}

    def for_job(self, job: Job, files: Files, scratch: Path) -> tuple[Task, Task]:
        """Its task; and the first that differs at most in its learners, which has its baseline."""
        folder = _home(job, files, scratch)
        source = job.name, folder, digests_of(files)
        if found := self._kept.get((source, job.text)):
            return found
        with _LOADING:
            task = parse_task(job.text, job.name, folder)
        # Copies of files are soon deleted, and a worker that is killed could not close an FMU.
        if (folder and folder.is_relative_to(scratch)) or not task.is_plain:
            return task, task
        if len(self._kept) >= 2 * _MOST_KEPT:
            self._kept.clear()
        rest = task.file.model_dump_json(exclude={"learner", "learners"})
        first, _ = self._kept.setdefault((source, rest), (task, task))
        self._kept[source, job.text] = task, first
        return task, first


_TASKS = _Tasks()


def _train_and_evaluate(job: Job, files: Files, scratch: Path) -> Outcome:
    started_s = time.perf_counter()
    task, evaluated_on = _TASKS.for_job(job, files, scratch)
    training = train(task, seed=job.seed, max_episodes=job.max_episodes)
    figures = {key: getattr(training, key) for key in ("learned", "failures", "episodes", "steps")}
    best = training.policy or training.unfinished_policy
    policy = best.to_bytes() if best else b""
    if training.policy is not None:
        result = evaluate(training.policy, evaluated_on, job.episodes)
        figures |= {key: getattr(result, key) for key in ("mean_cost", "baseline_cost")}
        figures["eval_failures"] = result.failures
    return Outcome(Figures(**figures, took_s=round(time.perf_counter() - started_s, 3)), policy)


def _home(job: Job, files: Files, scratch: Path) -> Path | None:
    """The task's own folder if it has these very files here; or else one among copies of them."""
    if job.folder is None:
        return None
    if all(Path(path).is_file() and Path(path).read_bytes() == files[path] for path in files):
        return Path(job.folder)

    def copy_of(path: str) -> Path:
        return scratch.joinpath("files", *PurePath(path).parts[1:])

    for path, data in files.items():
        copy_of(path).parent.mkdir(parents=True, exist_ok=True)
        copy_of(path).write_bytes(data)
    copy_of(job.folder).mkdir(parents=True, exist_ok=True)
    return copy_of(job.folder)
