"""The file from which unfinished training goes on."""

from collections.abc import Mapping
from typing import Annotated, Self

import numpy as np
from pydantic import Field

from ..controller import InputError, Origin
from ..controller.archive import read_archive, write_archive
from ..controller.files import StrPath
from ..controller.learner import Learner
from ..controller.outcomes import Outcomes
from ..controller.schema import Model, Whole
from .task import Task
from .task_files import parse_task

FORMAT_VERSION = 1
_Tally = Annotated[Whole, Field(ge=0, lt=2**62)]


class Experience(Model):
    """All that has been run so far."""

    episodes: _Tally = 0
    failures: _Tally = 0
    steps: _Tally = 0

    def plus(self, outcomes: Outcomes) -> Self:
        return type(self)(
            episodes=self.episodes + len(outcomes),
            failures=self.failures + outcomes.failures,
            steps=self.steps + int(outcomes.steps.sum()),
        )


class Checkpoint(Model):
    origin: Origin
    experience: Experience
    practice_episodes: _Tally  # those of the learner itself, without the checks
    snapshot: Annotated[Mapping[str, np.ndarray], Field(exclude=True)]

    def save(self, path: StrPath) -> None:
        write_archive(path, "checkpoint", FORMAT_VERSION, self.model_dump(), self.snapshot)

    @classmethod
    def load(cls, path: StrPath) -> Self:
        manifest, snapshot = read_archive(path, "checkpoint", FORMAT_VERSION)
        try:
            return cls.parse(manifest | {"snapshot": snapshot})
        except InputError as error:
            raise InputError(f"{path} is damaged: {error}") from None

    def learner_for(self, task: Task) -> Learner:
        """The learner as it was. The task's goals and budget may have changed, but no more."""
        then, name = parse_task(self.origin.task_text), self.origin.learner
        parts = {
            "signals, inputs or command": (then.interface, task.interface),
            "plant": (then.file.plant, task.file.plant),
            "cost": (then.file.cost, task.file.cost),
            f"settings for {name}": (then.settings(name), task.settings(name)),
        }
        for part, (old, new) in parts.items():
            if old != new:
                raise InputError(
                    f"{task.name} differs from the task that it was made for, in its {part}"
                )
        learner = task.new_learner(name, self.origin.seed)
        if _outline(self.snapshot) != _outline(learner.snapshot()):
            raise InputError(f"its arrays are not those of the {name} learner")
        learner.restore(self.snapshot)
        return learner


def _outline(snapshot: Mapping[str, np.ndarray]) -> dict[str, tuple[object, ...]]:
    return {name: (array.shape, array.dtype.kind) for name, array in snapshot.items()}
