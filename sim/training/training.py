"""Training as users call it: where it starts from, and which files it leaves."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ...controller import InputError, Origin, Policy
from ...controller.support import StrPath, check_replaceable
from ..engine import Interrupted, Interrupts
from ..task import Task
from .backend import Simulation
from .checkpoint import Checkpoint, task_to_resume
from .experience import Update
from .start import WarmStart, policy_to_improve, teacher_for
from .trainer import Trainer

UNFINISHED_SUFFIX = ".unfinished.policy"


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
    kept_warm_start: bool = False  # nothing beat the policy or baseline that it started from
    unfinished_policy: Policy | None = None  # its best, if it fell short; marked with the reason
    unfinished_file: Path | None = None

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
    warm_start: WarmStart | None = None,
    max_episodes: int | None = None,
    on_progress: Callable[[Update], None] | None = None,
) -> Training:
    """Learn a policy in simulation. The same seed, by default 0, gives the same policy.

    With `output`, a learned policy is saved there. Otherwise that file is left alone, and beside
    it are saved a checkpoint to `resume` from, and the best policy, marked as unfinished. Raises
    InputError before any long work, and Interrupted, which holds the result, after Ctrl-C.
    """
    check_request(output, resume, warm_start, max_episodes)
    task.parameters()  # refuses a task that is for a rig only
    with Interrupts() as interrupts:
        if resume is None:
            task.check_learnable()
            learner = learner or task.default_learner
            base = policy_to_improve(task, learner, warm_start, seed or 0)
            start = Checkpoint.fresh(learner, seed, task.pilot, base)
        else:
            task = task_to_resume(resume, task)
            start = Checkpoint.resumed(resume, task, learner, seed, is_for_a_rig=False)
        origin, plan = start.progress.origin, task.file.training
        pupil = start.learner_for(task)
        backend = Simulation(task, origin.learner, origin.seed)
        if not task.goals_for(origin.learner):
            raise InputError(f"{task.name} has no goal for {origin.learner}")
        trainer = Trainer(task, pupil, start, backend, interrupts)
        if warm_start is not None and start.base is None:
            trainer.warm_start(*teacher_for(task, warm_start))
        max_episodes = max_episodes or plan.max_episodes
        policy = trainer.until_learned(
            on_progress or (lambda _: None),
            failures=plan.max_failures or pupil.max_failures,
            episodes=max_episodes or pupil.max_episodes,
            steps=None if max_episodes else pupil.max_steps,
        )
        checkpoint = unfinished = unfinished_file = None
        if policy is None:
            if output is not None and not trainer.diverged:
                checkpoint = free_checkpoint_name(Path(output))
                trainer.checkpoint().save(checkpoint)
            may_compare = backend.is_quick or not interrupts.received
            unfinished = trainer.unfinished_policy(trainer.shortfall, may_compare)
            unfinished_file = save_unfinished(unfinished, output, checkpoint)
        elif output is not None:
            policy.save(output)
    counts = dict(trainer.experience)
    training = Training(
        policy,
        trainer.origin,
        **counts,
        shortfall=trainer.shortfall,
        checkpoint=checkpoint,
        kept_warm_start=trainer.kept_warm_start,
        unfinished_policy=unfinished,
        unfinished_file=unfinished_file,
    )
    if interrupts.received:
        raise Interrupted(training)
    return training


def check_request(
    output: StrPath | None, resume: StrPath | None, warm_start: object, max_episodes: int | None
) -> None:
    if max_episodes is not None and max_episodes < 1:
        raise InputError(f"max_episodes must be at least 1, not {max_episodes}")
    if resume is not None and warm_start is not None:
        raise InputError("a run either resumes or has a warm start, not both")
    if output is not None:
        check_replaceable(output, "policy", _is_a_policy)


def _is_a_policy(path: Path) -> bool:
    """Its suffix is enough, so that training again mends a damaged one."""
    try:
        return path.suffix == ".policy" or bool(Policy.load(path))
    except InputError:
        return False


def free_checkpoint_name(output: Path) -> Path:
    """An older checkpoint may hold hours of work, so none is ever replaced."""
    suffixes = (".checkpoint" if number == 1 else f".{number}.checkpoint" for number in count(1))
    return next(
        path
        for path in map(output.with_suffix, suffixes)
        if not (os.path.lexists(path) or os.path.lexists(path.with_suffix(UNFINISHED_SUFFIX)))
    )


def save_unfinished(
    policy: Policy | None, output: StrPath | None, checkpoint: Path | None
) -> Path | None:
    """Under its checkpoint's name, so that it replaces no other policy."""
    if policy is None or output is None:
        return None
    path = (checkpoint or free_checkpoint_name(Path(output))).with_suffix(UNFINISHED_SUFFIX)
    policy.save(path)
    return path
