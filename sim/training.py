"""Training: practise, freeze, check the frozen policy against the goals, and go on if it misses."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from ..controller import InputError, Origin, Policy
from ..controller.agent import frozen_agent
from ..controller.files import StrPath, check_writable
from .checkpoint import Checkpoint, Experience
from .interrupts import Interrupted, Interrupts
from .task import Purpose, Task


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
    max_episodes: int | None = None,
    on_progress: Callable[[Experience], None] | None = None,
) -> Training:
    """Learn a policy in simulation. The same seed, by default 0, gives the same policy.

    With `output`, a learned policy is saved there. Otherwise that file is left alone, and a
    checkpoint to `resume` from is saved beside it. Raises InputError before any long work, and
    Interrupted, which holds the result, after Ctrl-C.
    """
    with Interrupts() as interrupts:
        if output is not None:
            check_writable(output)
        run = _Run(task, _starting_point(task, learner, seed, resume), resume)
        policy = run.until_learned(max_episodes, interrupts, on_progress or (lambda _: None))
        checkpoint = None
        if output is not None and policy is not None:
            policy.save(output)
        elif output is not None:
            checkpoint = _free_checkpoint_name(Path(output))
            run.checkpoint().save(checkpoint)
    training = Training(
        policy, run.origin, **dict(run.experience), shortfall=run.shortfall, checkpoint=checkpoint
    )
    if interrupts.received:
        raise Interrupted(training)
    return training


def _starting_point(
    task: Task, learner: str | None, seed: int | None, resume: StrPath | None
) -> Checkpoint:
    if resume is None:
        origin = Origin(learner=learner or task.file.learner, seed=seed or 0)
        return Checkpoint(origin=origin, experience=Experience(), practice_episodes=0, snapshot={})
    saved = Checkpoint.load(resume)
    if learner not in (None, saved.origin.learner) or seed not in (None, saved.origin.seed):
        raise InputError(
            f"cannot resume from {resume}: it was made by {saved.origin.learner} "
            f"with seed {saved.origin.seed}"
        )
    return saved


def _free_checkpoint_name(output: Path) -> Path:
    """An older checkpoint may hold hours of work, so none is ever replaced."""
    suffixes = (".checkpoint" if number == 1 else f".{number}.checkpoint" for number in count(1))
    return next(path for path in map(output.with_suffix, suffixes) if not os.path.lexists(path))


class _Run:
    def __init__(self, task: Task, start: Checkpoint, resume: StrPath | None) -> None:
        self._task = task
        name, seed = start.origin.learner, start.origin.seed
        self.origin = Origin(task_name=task.name, task_text=task.text, learner=name, seed=seed)
        self.experience = start.experience
        self.shortfall = ""
        self._practised = start.practice_episodes
        self._missed_goal = ""
        if resume is None:
            self._learner = task.new_learner(name, seed)
            return
        try:
            self._learner = start.learner_for(task)
        except InputError as error:
            raise InputError(f"cannot resume from {resume}: {error}") from None

    def until_learned(
        self,
        max_episodes: int | None,
        interrupts: Interrupts,
        on_progress: Callable[[Experience], None],
    ) -> Policy | None:
        budget = self._task.file.training
        last_episode = self.experience.episodes + (max_episodes or budget.max_episodes)
        last_failure = self.experience.failures + budget.max_failures
        world = self._task.world(self.origin.seed, Purpose.TRAINING)
        while not interrupts.received:
            if self.experience.episodes >= last_episode or self.experience.failures >= last_failure:
                spent = "failures" if self.experience.failures >= last_failure else "episodes"
                self.shortfall = f"its budget of {spent} is spent{self._missed_goal}"
                return None
            outcomes = world.run(self._learner.agent, 1, self._practised)
            self._practised += len(outcomes)
            self.experience = self.experience.plus(outcomes)
            on_progress(self.experience)
            if self._learner.improve(outcomes):
                policy = self._learner.freeze()
                if self._meets_goals(policy, interrupts):
                    return Policy(policy.interface, policy.tables, policy.head, self.origin)
        self.shortfall = f"it was interrupted by {interrupts.received}"
        return None

    def checkpoint(self) -> Checkpoint:
        return Checkpoint(
            origin=self.origin,
            experience=self.experience,
            practice_episodes=self._practised,
            snapshot=self._learner.snapshot(),
        )

    def _meets_goals(self, policy: Policy, interrupts: Interrupts) -> bool:
        """Batches grow from one episode, so that a poor policy costs few failures."""
        agent, tally = frozen_agent(policy), self.experience
        for goal in self._task.file.goals:
            world = self._task.goal_world(goal, self.origin.seed, Purpose.CHECKING)
            done = 0
            while done < goal.episodes:
                batch = min(done // 2 + 1, world.batch, goal.episodes - done)
                outcomes = world.run(agent, batch, first=tally.episodes)
                done, tally = done + batch, tally.plus(outcomes)
                if goal.misses(outcomes).any() or interrupts.received:
                    self.experience = tally
                    self._missed_goal = f", and the last policy missed the goal {goal.name!r}"
                    return False
        return True
