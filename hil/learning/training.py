"""Training on a rig as users call it: where it starts from, and which files it leaves."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ...controller import InputError, Policy
from ...controller.learners import Learner
from ...controller.policy import Agent, frozen_agent
from ...controller.support import StrPath, write_atomically
from ...sim import Task, Training
from ...sim.engine import Interrupted, Interrupts
from ...sim.training import (
    Checkpoint,
    ClosedError,
    Experience,
    Trainer,
    check_request,
    free_checkpoint_name,
    save_unfinished,
    teacher_for,
)
from ..logs import Profile
from ..protocol import Connection
from ..runtime import RunReport, SessionPlan, dry_run, duration_or_forever
from ..safety import Reason, dwell_samples
from .backend import RigBackend
from .messages import Setup, Tick
from .progress import BalanceTimer, RigStatus
from .remote_rig import RemoteRig
from .set_points import sources_for_learning
from .terms import Sizes, Terms


@dataclass(frozen=True, kw_only=True)
class RigTraining(Training):
    """Its counts include the runs that it resumed. The fields here are of this run alone."""

    status: RigStatus | None  # None if no sample came
    report: RunReport | None  # None if the link was never opened, or its process was killed
    watched_falls: int  # at a limit that the policy cannot see


def train(
    task: Task,
    connection: Connection,
    learner: str | None = None,
    seed: int | None = None,
    *,
    arm: bool = False,
    allow_unfinished: bool = False,
    auto_rearm: bool = False,
    key_pressed: Callable[[], bool] | None = None,
    output: StrPath | None = None,
    resume: StrPath | None = None,
    warm_start: Policy | Literal["baseline"] | None = None,
    references: Mapping[str, float | Profile] | None = None,
    exploration: Sizes | None = None,
    max_failures: int | None = None,
    max_episodes: int | None = None,
    duration_s: float | None = None,
    lock_step: bool = False,
    timeout_s: float | None = None,
    waive: Iterable[str] = (),
    log: StrPath | None = None,
    on_start: Callable[[Terms, Path | None], None] | None = None,
    on_progress: Callable[[RigStatus], None] | None = None,
) -> RigTraining:
    """Learn a policy on a rig. It moves the machine, so `arm` must be true.

    At first, and after each fall, it goes live with `auto_rearm`, or when `key_pressed`. That is
    asked at each sample whether there has been a press since, and raises EOFError if there can be
    no more. Nothing is sent that is farther than `exploration` from the safe value. With `output`,
    a checkpoint beside it is renewed after each episode; `on_start` is told its name.
    If it falls short, its best policy is saved there too, marked as unfinished; such a policy is a
    warm start only with `allow_unfinished`.
    A reference that neither `references` nor the rig gives steps at random within its range.
    No callback can delay a command. Raises as `run` does.
    """
    if not arm:
        raise InputError("learning moves the machine, so it needs --arm; try `rigloop check` first")
    check_request(output, resume, warm_start, max_episodes)
    if isinstance(warm_start, Policy):
        warm_start.require_finished("start from it on a rig", allow_unfinished)
    if duration_s is not None:
        duration_or_forever(duration_s, task.interface.period_s)
    if output is not None and log is not None and Path(output).resolve() == Path(log).resolve():
        raise InputError(f"{output} cannot be both the policy and the log")
    if resume is None:
        start = Checkpoint.fresh(learner or task.default_rig_learner, seed)
    else:
        start = Checkpoint.resumed(resume, task, learner, seed, is_for_a_rig=True)
    terms = Terms.of(task, start.progress, exploration, max_failures, duration_s)
    start, capped = start.on_a_rig(terms.exploration, terms.caps), terms.capped(task)
    pupil = terms.learner_from(start, task)
    teacher = None if warm_start is None else teacher_for(task, warm_start)
    if teacher and capped is not task:  # it is saturated, so it teaches but is not judged
        teacher = teacher[0], None
    draws = (
        f"{start.progress.origin.seed} {start.progress.experience.steps}"  # new ones on resuming
    )
    plan = SessionPlan.checked(
        connection,
        task.name,
        capped.interface,
        capped.rig_interface,
        capped.machine,
        arm=True,
        lock_step=lock_step,
        timeout_s=timeout_s,
        waive=waive,
        log=log,
        references=sources_for_learning(task, connection, references or {}, draws),
    )
    if not (auto_rearm or key_pressed):
        raise InputError("it starts at a key, so give key_pressed; or auto_rearm, for no key")
    gentle = [*terms.recovery_reach.values()] if auto_rearm else []
    setup = Setup(plan, task.file.cost, auto_rearm, terms.max_falls, terms.max_time_s, gentle)
    checkpoint = None if output is None else free_checkpoint_name(Path(output))
    keys = None if auto_rearm else key_pressed
    with Interrupts(suspending=True) as interrupts:
        trainer = _RigTrainer(
            capped, terms, pupil, start, setup, checkpoint, interrupts, keys, on_progress
        )
        if on_start:
            on_start(terms, checkpoint)
        training = trainer.run(teacher, max_episodes, output)
    if interrupts.received:
        raise Interrupted(training)
    return training


class _RigTrainer:
    def __init__(
        self,
        task: Task,
        terms: Terms,
        learner: Learner,
        start: Checkpoint,
        setup: Setup,
        checkpoint: Path | None,
        interrupts: Interrupts,
        key_pressed: Callable[[], bool] | None,
        on_progress: Callable[[RigStatus], None] | None,
    ) -> None:
        self._task, self._terms, self._learner = task, terms, learner
        self._checkpoint, self._interrupts = checkpoint, interrupts
        self._key_pressed, self._on_progress = key_pressed, on_progress
        self._before = start.progress.experience
        self._policy: Policy | None = None
        self._is_stranded = False
        self._press_lasts_until = 0  # the number of a tick
        self._sound_checkpoint = b""
        self._falls = self._watched_falls = 0
        self._balance = BalanceTimer(task, terms.goals)
        self._rig = RemoteRig(setup, self._follow)
        self._backend = RigBackend(task, terms, self._rig, learner.homing)
        self._trainer = Trainer(task, learner, start, self._backend, interrupts)
        interrupts.on_signal = self._rig.stop

    def run(
        self,
        teacher: tuple[Agent, Policy | None] | None,
        max_episodes: int | None,
        output: StrPath | None,
    ) -> RigTraining:
        trainer, learner = self._trainer, self._learner
        try:
            with closing(self._rig):
                learner.prepare_for_rig(
                    [*self._terms.exploration.values()], teacher[1] if teacher else trainer.teacher
                )
                agents = [*learner.next_round().agents, frozen_agent(learner.freeze())]
                agents += [teacher[0]] if teacher else []
                dry_run(self._task.interface, agents)
                self._rig.expect(agents)
                try:
                    if teacher:
                        trainer.warm_start(*teacher)
                        self._save()
                    self._policy = trainer.until_learned(
                        lambda _: self._save(), episodes=max_episodes
                    )
                except ClosedError as error:
                    trainer.shortfall = str(error)
                if self._policy and output is not None:
                    self._policy.save(output)
                self._backend.finish()
            self._save()
        except Exception as error:
            if self._rig.newest:
                cause = (
                    error if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
                )
                vars(error)["result"] = self._result(None, str(cause))
            raise
        if self._policy:
            return self._result(self._policy, "")
        result = self._result(None, self._shortfall)
        if self._experience == self._before or self._is_stuck:
            return result
        best = trainer.unfinished_policy(result.shortfall, may_compare=False)
        file = save_unfinished(best, output, self._checkpoint)
        return replace(result, unfinished_policy=best, unfinished_file=file)

    def _follow(self, tick: Tick) -> None:
        if tick.falls > self._falls:
            # It stays on view while the learner plans, and no key counts until then.
            self._press_lasts_until = 0
            self._falls, tick = tick.falls, tick._replace(waiting_for="the next plan")
            self._watched_falls += tick.fallen_signal not in self._task.interface.names
        status = self._status(tick)
        if self._on_progress:
            self._on_progress(status)
        try:
            # What was typed before the first sample, as a second Enter, was no answer to the view.
            if self._key_pressed and self._key_pressed() and tick.number > 1:
                self._rig.press_key()
                self._press_lasts_until = tick.number + 2 * dwell_samples(self._task.file.period_s)
        except EOFError:
            if not tick.is_live and tick.number > self._press_lasts_until:
                self._is_stranded = True
                self._rig.stop()

    def _status(self, tick: Tick) -> RigStatus:
        tick = self._balance.corrected(tick)
        return RigStatus.at(tick, self._backend.doing, self._task.interface)

    @property
    def _experience(self) -> Experience:
        """The rig also runs, and may fall, between the episodes that the trainer counts."""
        newest, report, before = self._rig.newest, self._rig.report, self._before
        steps = report.steps if report else newest.steps if newest else 0
        return Experience(
            episodes=self._trainer.experience.episodes,
            failures=before.failures + (newest.falls if newest else 0),
            steps=before.steps + steps - self._backend.checked_steps * bool(self._policy),
        )

    @property
    def _is_stuck(self) -> bool:
        return self._rig.report is not None and self._rig.report.stop_reason == Reason.STUCK

    def _save(self) -> None:
        """What has diverged, or come from a stuck rig, would spoil the last good checkpoint."""
        experience, is_stuck = self._experience, self._is_stuck
        is_spoilt = self._trainer.diverged or is_stuck
        if self._checkpoint and experience != self._before and not is_spoilt:
            self._trainer.checkpoint(experience).save(self._checkpoint)
            if not self._backend.is_still:
                self._sound_checkpoint = self._checkpoint.read_bytes()
        elif self._checkpoint and is_stuck:  # back to when every signal last moved
            if self._sound_checkpoint:
                write_atomically(self._checkpoint, self._sound_checkpoint)
            else:
                self._checkpoint.unlink(missing_ok=True)

    @property
    def _shortfall(self) -> str:
        report, trainer = self._rig.report, self._trainer
        if self._interrupts.received:
            return f"it was interrupted by {self._interrupts.received}"
        if report is None:
            return "the process that held the link was killed"
        if report.stop_reason == Reason.DURATION:
            return f"its budget of {self._terms.max_time_s:g} s is spent{trainer.missed_goal}"
        if report.stop_reason == Reason.JUMP:
            return (
                f"{report.detail}. A rig that resets itself must first send a sample that is "
                "beyond the task's limits"
            )
        if report.stop_reason != Reason.FINISHED:
            return f"{report.detail}{trainer.missed_goal}"
        if self._is_stranded:
            return (
                "it goes live at the Enter key, and there is no keyboard; if the rig needs no "
                "hand, add --auto-rearm"
            )
        return trainer.shortfall

    def _result(self, policy: Policy | None, shortfall: str) -> RigTraining:
        newest, checkpoint = self._rig.newest, self._checkpoint
        is_kept = checkpoint and checkpoint.exists()
        return RigTraining(
            policy,
            self._trainer.origin,
            **dict(self._experience),
            shortfall=shortfall,
            checkpoint=checkpoint if is_kept else None,
            kept_warm_start=self._trainer.kept_warm_start,
            status=newest and self._status(newest),
            report=self._rig.report,
            watched_falls=self._watched_falls,
        )
