"""The course of training: practise, freeze, keep the best, and check it against the goals."""

from collections.abc import Callable

from ..controller import InputError, Policy
from ..controller.agent import Agent, frozen_agent
from ..controller.errors import within
from ..controller.learner import DivergenceError, Learner, Verdict
from ..controller.outcomes import Outcomes
from ..controller.policy import History
from .checkpoint import Checkpoint, Progress
from .experience import Update
from .interrupts import Interrupts
from .task import Purpose, Task

_WARM_START_EPISODES = 12
_HOPELESS_STARTS = 50


class Trainer:
    def __init__(
        self, task: Task, learner: Learner, start: Checkpoint, interrupts: Interrupts
    ) -> None:
        progress = start.progress
        self.origin = progress.origin.model_copy(
            update={"task_name": task.name, "task_text": task.text}
        )
        self.experience = progress.experience
        self.shortfall = ""
        self.diverged = False
        self.kept_warm_start = False
        self._task = task
        self._learner = learner
        self._interrupts = interrupts
        self._curve = start.curve
        self._best = start.best
        self._best_rank = progress.best_rank
        self._is_check_due = progress.is_check_due
        self._practised = progress.practice_episodes
        self._missed_goal = ""
        practice_plant = task.practice_plant(self.origin.learner)
        self._world = task.world(self.origin.seed, Purpose.TRAINING, practice_plant)

    def warm_start(self, teacher: Agent, policy: Policy | None) -> None:
        """Show the learner the teacher's episodes. A policy is also the one to beat."""
        episodes = range(self._practised, self._practised + _WARM_START_EPISODES)
        traces = [self._world.trace(teacher, episode) for episode in episodes]
        if not any(len(trace.commands) for trace in traces):
            raise self._hopeless_start(teacher)
        with within(self.origin.learner):
            self._learner.warm_start(traces)
        self._practised = episodes.stop
        self.experience = self.experience.plus_traces(traces)
        if policy is not None:
            # Learners leave the origin empty, so this tells the teacher from their policies.
            origin = policy.origin.model_copy(update={"learner": policy.origin.learner or "user"})
            self._best = policy.with_record(origin)

    def until_learned(
        self, max_episodes: int | None, on_progress: Callable[[Update], None]
    ) -> Policy | None:
        plan, learner = self._task.file.training, self._learner
        episodes = max_episodes or plan.max_episodes or learner.max_episodes
        last_episode = self.experience.episodes + episodes
        last_failure = self.experience.failures + (plan.max_failures or learner.max_failures)
        while not self._interrupts.received:
            if self._is_check_due and (best := self._best):
                if self._meets_goals(best, on_progress):
                    self.kept_warm_start = bool(best.origin.learner)
                    return self._signed(best)
                continue
            if self.experience.episodes >= last_episode or self.experience.failures >= last_failure:
                spent = "failures" if self.experience.failures >= last_failure else "episodes"
                self.shortfall = f"its budget of {spent} is spent{self._missed_goal}"
                return None
            try:
                verdict = self._practise()
            except DivergenceError as error:
                self.shortfall, self.diverged = f"it diverged: {error}", True
                return None
            if verdict != Verdict.PRACTISE:
                self._keep_if_best(learner.freeze())
            self._is_check_due = verdict == Verdict.FINISHED
            on_progress(Update(**dict(self.experience)))
        self.shortfall = f"it was interrupted by {self._interrupts.received}"
        return None

    def checkpoint(self) -> Checkpoint:
        progress = Progress(
            origin=self.origin,
            experience=self.experience,
            practice_episodes=self._practised,
            best_rank=self._best_rank,
            is_check_due=self._is_check_due,
        )
        return Checkpoint(progress, self._curve, self._best, self._learner.snapshot())

    def _practise(self) -> Verdict:
        wanted = self._learner.next_round()
        world = self._world.copy(wanted.duration_s) if wanted.duration_s else self._world
        outcomes = world.run_each(wanted.agents, wanted.episodes, self._practised)
        self._practised += wanted.episodes
        latest = Outcomes.joined(outcomes)
        self.experience = self.experience.plus(latest)
        if self.experience.steps == 0 and self.experience.episodes >= _HOPELESS_STARTS:
            raise self._hopeless_start(wanted.agents[0])
        self._curve.add(self.experience, latest)
        return self._learner.improve(outcomes)

    def _hopeless_start(self, agent: Agent) -> InputError:
        self._world.run(agent, 1)
        breach = self._task.interface.breach(self._world.rules.operands[:-2].tolist())
        return InputError(f"{self._task.name}: every episode fails at its start: {breach}")

    def _signed(self, best: Policy) -> Policy:
        """With this task and this run's curve. A teacher keeps its own learner, seed and curve."""
        origin, history = self.origin, History(self._curve.rows, best.history.visited)
        if self.kept_warm_start:
            origin = origin.model_copy(update=best.origin.model_dump(include={"learner", "seed"}))
            history = best.history
        return best.with_record(origin, history)

    def _keep_if_best(self, candidate: Policy) -> None:
        """The last policy is often not the best. Without a rival, none is ranked."""
        if self._best is None:
            self._best, self._best_rank = candidate, None
            return
        self._best_rank = self._best_rank or self._rank(self._best)
        rank = self._rank(candidate)
        if rank < self._best_rank:
            self._best, self._best_rank = candidate, rank

    def _rank(self, policy: Policy) -> tuple[float, float]:
        """On the same episodes each time: failures first, then the cost."""
        plant = self._task.practice_plant(self.origin.learner)
        world = self._task.world(self.origin.seed, Purpose.RANKING, plant)
        outcomes = world.measure(frozen_agent(policy), self._task.file.training.ranking_episodes)
        self.experience = self.experience.plus(outcomes)
        return outcomes.failures, float(self._learner.score(outcomes))

    def _meets_goals(self, best: Policy, on_progress: Callable[[Update], None]) -> bool:
        """Batches grow from one episode, so that a poor policy costs few failures."""
        agent, tally = frozen_agent(best), self.experience
        for goal in self._task.goals_for(self.origin.learner):
            world = self._task.world(self.origin.seed, Purpose.CHECKING, goal.plant)
            first, parts = tally.episodes, []
            done = misses = 0
            while done < goal.episodes and misses <= goal.max_misses:
                batch = min(done // 2 + 1, 2 * world.batch, goal.episodes - done)
                outcomes = world.measure(agent, batch, first=tally.episodes)
                done, tally = done + batch, tally.plus(outcomes)
                misses += goal.misses(outcomes)
                parts.append(outcomes)
                checking = f"{goal.name!r}, {done:,} of {goal.episodes:,}"
                on_progress(Update(**dict(self.experience), checking=checking))
                if self._interrupts.received:  # a resumed run does this check again
                    return False
            result = self._task.judge(goal, world, Outcomes.joined(parts), first)
            if not result.met:
                self.experience, self._best, self._best_rank = tally, None, None
                self._is_check_due = False
                self._missed_goal = f", and the last policy missed the goal {goal.name!r}"
                for name, value, bound, _ in result.figures:
                    self._missed_goal += f" ({name} {value:.6g}, above {bound:g})" * (value > bound)
                return False
        return True
