"""Tuned LQGs, kept on disk: tuning takes seconds, and each `eval` needs the same one again."""

import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import scipy

from ...controller import InputError
from ...controller.design import ClosedLoops, Design, LinearPlant, Lqg, LqgWeights, Trial
from ...controller.jit import cache_folder
from ...controller.support import digest_of, write_atomically
from ..task import Task

_UNREAD = {"description", "learner", "learners", "goals", "rig"}  # by any design


def designs_folder() -> Path | None:
    """Beside the kernels, so that any edit to the source of rigloop starts it afresh."""
    folder = cache_folder("rigloop.sim")
    return folder and folder / "designs"


def cached_design(
    task: Task, plant: LinearPlant, trial: Trial, tune: Callable[[LinearPlant, Trial], Design]
) -> Design:
    """It is found by the task and its plant's files, and used only if it still scores the same to
    the last bit. That notices a damaged file, and a plant that reads more than its files."""
    folder = designs_folder()
    if folder is None:
        return tune(plant, trial)
    versions, file = (np.__version__, scipy.__version__), task.file.model_dump(exclude=_UNREAD)
    path = folder / f"{digest_of(repr((versions, file, task.model.digests)).encode())}.json"
    with suppress(OSError, ValueError, TypeError, LookupError, InputError):
        stored = json.loads(path.read_bytes())
        weights: list[Any] = [np.array(w) if np.ndim(w) else w for w in stored["weights"]]
        lqg = Lqg(trial.interface, trial.cost, plant, stored["more_offsets"])
        if _record(design := Design(lqg, LqgWeights(*weights)), plant, trial) == stored:
            return design
    design = tune(plant, trial)
    with suppress(OSError, InputError):  # such as a full disk
        folder.mkdir(exist_ok=True)
        write_atomically(path, json.dumps(_record(design, plant, trial)).encode())
    return design


def _record(design: Design, plant: LinearPlant, trial: Trial) -> dict[str, object]:
    lqg, weights = design
    agents = ClosedLoops(trial.interface).agents([lqg.controller(weights)])
    scores = trial.scores(agents, episodes=8 if trial.is_quick else 1)
    return {
        "more_offsets": lqg.order > Lqg(trial.interface, trial.cost, plant).order,
        "weights": [np.asarray(weight).tolist() for weight in weights],
        "scores": np.array(scores).tobytes().hex(),
    }
