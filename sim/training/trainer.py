"""The course of training: practise, freeze, keep the best, and check it against the goals."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from ...controller import Policy
from ...controller.learners import DivergenceError, InfeasibleError, Learner, Verdict
from ...controller.policy import Agent, Outcomes, frozen_agent
from ...controller.support import within
from ..engine import Interrupts
from ..task import GoalResult, Task
from .backend import ClosedError, TrainingBackend
from .checkpoint import Checkpoint, Progress
from .experience import Experience, Update
from .start import baseline_policy


class Trainer:
    def __init__(
        self,
        task: Task,
        learner: Learner,
        start: Checkpoint,
        backend: TrainingBackend,
        interrupts: Interrupts,
    ) -> None:
        progress = start.progress
        self.origin = progress.origin.model_copy(
            update={"task_name": task.name, "task_text": task.text}
        )
        self.experience = progress.experience
        self.shortfall = ""
        self.diverged = False
        self.kept_warm_start = False
        self.missed_goal = ""  # in words that can follow the shortfall
        self._task, self._learner = task, learner
        self._backend = backend
        self._interrupts = interrupts
        self._curve = start.curve
        self._best, self._base = start.best, start.base
        self._best_rank = progress.best_rank
        self._runner_up, self._runner_up_rank = start.runner_up, progress.runner_up_rank
        self._is_check_due = progress.is_check_due
        self._missed_steps = Counter(progress.missed_steps)
        self._practised = progress.practice_episodes
        self._rig_exploration, self._rig_cap = progress.rig_exploration, progress.rig_cap
        self._plant_digests = () if self.origin.on_a_rig else task.model.digests

    @property
    def teacher(self) -> Policy | None:
        """The warm start's policy, while nothing has beaten it."""
        return self._best if self._best and self._best.origin.learner else None

    def warm_start(self, teacher: Agent, policy: Policy | None) -> None:
        """Show the learner the teacher's episodes. A policy is also the one to beat."""
        traces = self._backend.demonstrate(teacher, self._practised)
        with within(self.origin.learner):
            self._learner.warm_start(traces)
        self._practised += len(traces)
        self.experience = self.experience.plus_traces(traces)
        self._best = policy

    def until_learned(
        self, on_progress: Callable[[Update], None], **budgets: int | None
    ) -> Policy | None:
        """Within so many more `failures`, `episodes` and `steps`."""
        ends = {key: getattr(self.experience, key) + most for key, most in budgets.items() if most}
        try:
            while not self._interrupts.received:
                if self._is_check_due and (best := self._best):
                    if self._meets_goals(best, on_progress):
                        self.kept_warm_start, self._is_check_due = best is self.teacher, False
                        return self._signed(best)
                    continue
                for key, end in ends.items():
                    if getattr(self.experience, key) >= end:
                        raise ClosedError(f"its budget of {key} is spent")
                self._practise(on_progress)
            self.shortfall = f"it was interrupted by {self._interrupts.received}"
        except (ClosedError, InfeasibleError) as error:
            self.shortfall = f"{error}{self.missed_goal}"
        except DivergenceError as error:
            self.shortfall, self.diverged = f"it diverged: {error}", True
        return None

    def unfinished_policy(self, shortfall: str, may_compare: bool) -> Policy | None:
        """The best that there is, marked with why it fell short. It may change the learner.

        Without a comparison: one that no check has refuted, the runner-up, or else the latest.
        """
        policies = [policy for policy in (self._best, self._runner_up) if policy]
        if (may_compare or not policies) and self.experience.steps and not self.diverged:
            with suppress(DivergenceError):
                policies.append(self._learner.freeze())
        if may_compare and len(policies) > 1:
            policies.sort(key=lambda it: self._merit(self._backend.compare(frozen_agent(it))))
        return self._signed(policies[0], shortfall) if policies else None

    def checkpoint(self, experience: Experience | None = None) -> Checkpoint:
        progress = Progress(
            origin=self.origin,
            rig_exploration=self._rig_exploration,
            rig_cap=self._rig_cap,
            plant_digests=self._plant_digests,
            experience=experience or self.experience,
            practice_episodes=self._practised,
            best_rank=self._best_rank,
            is_check_due=self._is_check_due,
            missed_steps=dict(self._missed_steps),
            runner_up_rank=self._runner_up_rank,
        )
        snapshot = self._learner.snapshot()
        return Checkpoint(progress, self._curve, self._best, snapshot, self._base, self._runner_up)

    def _practise(self, on_progress: Callable[[Update], None]) -> None:
        wanted = self._learner.next_round()
        outcomes = self._backend.practise(wanted, self._practised)
        self._practised += wanted.episodes
        self.experience = self.experience.plus(*outcomes)
        self._curve.add(self.experience, outcomes[0])
        verdict = self._learner.improve(outcomes)
        if self._backend.calls_for_a_check():
            verdict = Verdict.FINISHED
        on_progress(Update(**dict(self.experience)))
        if verdict != Verdict.PRACTISE:
            self._keep_if_best(self._learner.freeze())
        self._is_check_due = verdict == Verdict.FINISHED

    def _signed(self, best: Policy, shortfall: str | None = None) -> Policy:
        """With this task and this run's curve. A teacher keeps its own learner, seed and curve."""
        origin = self.origin.model_copy(
            update={"machine": self._task.machine, "shortfall": shortfall}
        )
        history = best.history._replace(curve=self._curve.rows)
        if best.origin.learner:
            origin = origin.model_copy(update=best.origin.model_dump(include={"learner", "seed"}))
            history = best.history
        return best.with_record(origin, history)

    def _keep_if_best(self, candidate: Policy) -> None:
        """The last policy is often not the best. Without a rival, none is ranked."""
        if self._best is None:
            self._best, self._best_rank = candidate, None
            return
        if candidate is self._best:
            return
        self._best_rank = self._best_rank or self._rank(self._best)
        rank = self._rank(candidate)
        if rank < self._best_rank:
            self._best, self._best_rank = candidate, rank

    def _rank(self, policy: Policy) -> tuple[float, float]:
        """Failures first, then the cost."""
        outcomes = self._backend.compare(frozen_agent(policy))
        self.experience = self.experience.plus(outcomes)
        return outcomes.failures, float(self._learner.score(outcomes))

    def _merit(self, outcomes: Outcomes) -> tuple[float, float]:
        """A rank for policies that may all fail: failures in a step, then the cost."""
        steps = max(int(outcomes.steps.sum()), 1)
        return outcomes.failures / steps, float(self._learner.score(outcomes))

    def _meets_goals(self, best: Policy, on_progress: Callable[[Update], None]) -> bool:
        """First each goal as `eval` runs it, and only then the longer test that it was no luck."""

        def goes_on(checking: str) -> bool:
            on_progress(Update(**dict(self.experience), checking=checking))
            return not self._interrupts.received  # a resumed run does this check again

        agent, tally, met = frozen_agent(best), self.experience, []
        # A confirmation is no experience, but its episodes must not come again.
        skipped = sum(self._missed_steps.values())
        for goal in self._backend.goals_for(best.origin.learner):
            first, parts, misses = tally.episodes + skipped, [], 0
            for outcomes in self._backend.attempt(goal, agent, first):
                tally, misses = tally.plus(outcomes), misses + goal.misses(outcomes)
                parts.append(outcomes)
                if not goes_on(f"{goal.name!r}, {sum(map(len, parts)):,} of {goal.episodes:,}"):
                    return False
                if misses > goal.max_misses:
                    break
            result = self._backend.judge(goal, Outcomes.joined(parts), first)
            if not result.met:
                self._drop(best, result, tally, f"missed the goal {goal.name!r} ({result.breach})")
                return False
            met.append((result, first))
        for result, first in met:
            name, more_steps = result.goal.name, 0
            missed_steps = self._missed_steps[name]
            for steps, doubt in self._backend.confirm(result, agent, first, missed_steps):
                more_steps += steps
                if not goes_on(f"{name!r} again, to rule out luck"):
                    return False
                if doubt:
                    words = f"met the goal {name!r} once, but may not again ({doubt})"
                    self._drop(best, result, tally, words, more_steps)
                    return False
        return True

    def _drop(
        self, policy: Policy, check: GoalResult, tally: Experience, words: str, more_steps: int = 0
    ) -> None:
        """It has no more part in training, but may be the best that there will be."""
        self.experience, self.missed_goal = tally, f", and the last policy {words}"
        self._best, self._best_rank, self._is_check_due = None, None, False
        if self._base and not (self._base.origin.learner or self._missed_steps):
            # A retuned baseline may only tie with it, and so miss a cost ratio of 1 by chance.
            self._best, self._is_check_due = baseline_policy(self._task), True
        self._missed_steps[check.goal.name] += int(check.outcomes.steps.sum()) + more_steps
        outcomes = check.outcomes  # on a rig, a comparison would be the same as the check
        if not self._backend.is_a_rig:
            outcomes = self._backend.compare(frozen_agent(policy))
        rank = self._merit(outcomes)
        if self._runner_up_rank is None or rank < self._runner_up_rank:
            self._runner_up, self._runner_up_rank = policy, rank
