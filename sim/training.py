"""Training as users call it: where it starts from, and which files it leaves."""

import operator
import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Literal

from ..controller import InputError, Origin, Policy
from ..controller.agent import frozen_agent
from ..controller.errors import within
from ..controller.files import StrPath, check_writable
from .checkpoint import Checkpoint, Progress
from .evaluation import check_fit
from .experience import Experience, LearningCurve, Update
from .interrupts import Interrupted, Interrupts
from .task import Task
from .trainer import Trainer

_OTHER_SUFFIXES = (
    ".toml",
    ".checkpoint",
    ".h",
    ".c",
    ".cpp",
    ".ino",
    ".py",
    ".html",
    ".csv",
    ".md",
)


@dataclass(frozen=True)
class Training:
    """The counts are of all experience, except the check that the policy passed."""

    policy: Policy | None  # None unless it met every goal
    origin: Origin
    episodes: int
    failures: int
    steps: int
    shortfall: str = ""  # why it stopped without a policy
    checkpoint: Path | None = None
    kept_warm_start: bool = False  # nothing beat the policy that it started from

    @property
    def learned(self) -> bool:
        return self.policy is not None


def train(
    task: Task,
    learner: str | None = None,
    seed: int | None = None,
    *,
    output: StrPath | None = None,
    resume: StrPath | None = None,
    warm_start: Policy | Literal["baseline"] | None = None,
    max_episodes: int | None = None,
    on_progress: Callable[[Update], None] | None = None,
) -> Training:
    """Learn a policy in simulation. The same seed, by default 0, gives the same policy.

    With `output`, a learned policy is saved there. Otherwise that file is left alone, and a
    checkpoint to `resume` from is saved beside it. Raises InputError before any long work, and
    Interrupted, which holds the result, after Ctrl-C.
    """
    seed = None if seed is None else operator.index(seed)
    if max_episodes is not None and max_episodes < 1:
        raise InputError(f"max_episodes must be at least 1, not {max_episodes}")
    if resume is not None and warm_start is not None:
        raise InputError("a run either resumes or has a warm start, not both")
    with Interrupts() as interrupts:
        if output is not None:
            _check_output(Path(output))
        if resume is None:
            trainer = _fresh(task, learner or task.file.learner, seed or 0, interrupts)
        else:
            trainer = _resumed(task, learner, seed, resume, interrupts)
        if not task.goals_for(trainer.origin.learner):
            raise InputError(f"{task.name} has no goal for {trainer.origin.learner}")
        if warm_start is not None:
            _warm_start(trainer, task, warm_start)
        policy = trainer.until_learned(max_episodes, on_progress or (lambda _: None))
        checkpoint = None
        if output is not None and policy is not None:
            policy.save(output)
        elif output is not None and not trainer.diverged:
            checkpoint = _free_checkpoint_name(Path(output))
            trainer.checkpoint().save(checkpoint)
    counts = dict(trainer.experience)
    training = Training(
        policy,
        trainer.origin,
        **counts,
        shortfall=trainer.shortfall,
        checkpoint=checkpoint,
        kept_warm_start=trainer.kept_warm_start,
    )
    if interrupts.received:
        raise Interrupted(training)
    return training


def _check_output(output: Path) -> None:
    check_writable(output)
    if output.suffix.lower() in _OTHER_SUFFIXES and output.exists():
        raise InputError(
            f"{output} is no policy, so it is not replaced; choose a name such as my.policy"
        )


def _fresh(task: Task, learner: str, seed: int, interrupts: Interrupts) -> Trainer:
    new_learner = task.new_learner(learner, seed)
    progress = Progress(
        origin=Origin(learner=learner, seed=seed), experience=Experience().plus_traces(task.pilot)
    )
    return Trainer(task, new_learner, Checkpoint(progress, LearningCurve(), None, {}), interrupts)


def _resumed(
    task: Task, learner: str | None, seed: int | None, path: StrPath, interrupts: Interrupts
) -> Trainer:
    saved = Checkpoint.load(path)
    origin = saved.progress.origin
    with within(f"cannot resume from {path}"):
        if learner not in (None, origin.learner) or seed not in (None, origin.seed):
            raise InputError(f"it was made by {origin.learner} with seed {origin.seed}")
        return Trainer(task, saved.learner_for(task), saved, interrupts)


def _warm_start(trainer: Trainer, task: Task, teacher: Policy | Literal["baseline"]) -> None:
    if isinstance(teacher, Policy):
        check_fit(teacher, task)
        # A policy with other limits or another safe value may teach, but is not handed back.
        ours, theirs = task.interface, teacher.interface
        is_eligible = (ours.signals, ours.command) == (theirs.signals, theirs.command)
        trainer.warm_start(frozen_agent(teacher), teacher if is_eligible else None)
    elif teacher != "baseline":
        raise InputError(f"a warm start is a Policy or 'baseline', not {teacher!r}")
    elif task.baseline is None:
        raise InputError(f"{task.name} has no [baseline] to start from")
    else:
        trainer.warm_start(task.baseline.agent.copy(), None)


def _free_checkpoint_name(output: Path) -> Path:
    """An older checkpoint may hold hours of work, so none is ever replaced."""
    suffixes = (".checkpoint" if number == 1 else f".{number}.checkpoint" for number in count(1))
    return next(path for path in map(output.with_suffix, suffixes) if not os.path.lexists(path))
