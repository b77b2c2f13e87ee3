"""The file from which unfinished training goes on."""

import io
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..controller import InputError, Origin, Policy
from ..controller.archive import pack, unpack
from ..controller.files import StrPath, write_atomically
from ..controller.learner import Learner
from ..controller.schema import Model
from .experience import Experience, LearningCurve
from .goal import Tally
from .task import Task
from .task_files import parse_task

FORMAT_VERSION = 1
_LEARNER = "learner/"


class Progress(Model):
    origin: Origin
    experience: Experience = Experience()
    practice_episodes: Tally = 0  # the number of the learner's next episode
    best_rank: tuple[float, float] | None = None  # failures, then mean cost
    is_check_due: bool = False  # of the best policy, against the goals


@dataclass(frozen=True)
class Checkpoint:
    progress: Progress
    curve: LearningCurve
    best: Policy | None
    snapshot: Mapping[str, np.ndarray]

    def save(self, path: StrPath) -> None:
        arrays = {_LEARNER + name: array for name, array in self.snapshot.items()}
        arrays["curve"] = self.curve.rows
        if self.best is not None:
            arrays["best"] = np.frombuffer(self.best.to_bytes(), np.uint8)
        write_atomically(
            path, pack("checkpoint", FORMAT_VERSION, self.progress.model_dump(), arrays)
        )

    @classmethod
    def load(cls, path: StrPath) -> Self:
        manifest, arrays = unpack(path, "checkpoint", FORMAT_VERSION)
        try:
            curve, best = LearningCurve(arrays.pop("curve")), arrays.pop("best", None)
            best = None if best is None else Policy.load(io.BytesIO(best.tobytes()))
            snapshot = {name.removeprefix(_LEARNER): array for name, array in arrays.items()}
            return cls(Progress.parse(manifest), curve, best, snapshot)
        except (KeyError, ValueError) as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def learner_for(self, task: Task) -> Learner:
        """The learner as it was. The task's goals and budget may have changed, but no more."""
        origin = self.progress.origin
        then, name = parse_task(origin.task_text), origin.learner
        parts = {
            "signals, inputs or command": (then.interface, task.interface),
            f"settings for {name}": (then.settings(name), task.settings(name)),
            "practice plant": (then.practice_plant(name), task.practice_plant(name)),
        }
        for key in ("plant", "imperfections", "cost", "mirror", "duration_s"):
            parts[key] = getattr(then.file, key), getattr(task.file, key)
        for part, (old, new) in parts.items():
            if old != new:
                raise InputError(
                    f"{task.name} differs from the task that it was made for, in its {part}"
                )
        learner = task.new_learner(name, origin.seed)
        if _outline(self.snapshot) != _outline(learner.snapshot()):
            raise InputError(f"its arrays are not those of the {name} learner")
        learner.restore(self.snapshot)
        return learner


def _outline(snapshot: Mapping[str, np.ndarray]) -> dict[str, tuple[object, ...]]:
    return {name: (array.shape, array.dtype.kind) for name, array in snapshot.items()}
