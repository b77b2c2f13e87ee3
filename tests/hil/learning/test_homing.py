"""Between the episodes of a swing-up, on a rig that never resets itself.

The learner here only follows a script, so that each test can choose what happens to the rig.
"""

import re
from functools import partial
from itertools import count, groupby

import numpy as np
import pytest

from rigloop import hil, sim
from rigloop.controller import state_space
from rigloop.controller.learners import Homing, InfeasibleError, Learner, Round, Verdict, model
from rigloop.controller.policy import schedule_agent
from rigloop.hil import Reason, Serial
from rigloop.hil.learning import Terms
from rigloop.sim.training import Checkpoint
from tests.helpers import edited_task
from tests.hil.rail import Rail

TASK = sim.load_task("swingup")
BARE = sim.parse_task(re.sub(r"(?s)\[plant].*?(?=\[\[signals)|\[\[goals.*", "", TASK.text), "bare")
ANYWHERE = edited_task("swingup", "\nready =", "\n# ready =", "\nready =", "\n# ready =")
LINK = {"arm": True, "auto_rearm": True, "lock_step": True, "timeout_s": 20}
SHAKE, RUN_OFF = [2] * 10 + [-2] * 20 + [2] * 10, [1.5] * 100
WAITING = "waiting for angle to hang still"


def centring(interface, stiffness=3.0, damping=3.0):
    """A PD law on the cart alone, which damps the pole too."""
    rate = damping / interface.period_s
    return state_space(interface, [[0]], [[1, 0]], [[rate]], [[-stiffness - rate, 0]])


def is_at_rest(samples):
    return len(samples) > 40 and np.ptp(np.sin(samples[-40:, 1])) < 0.05


class Scripted(Learner):
    """Each trial is a list of forces. After the last it offers a policy that only centres."""

    Settings, explores_by_dither = model.LEARNER.Settings, True
    trials, rest, recovery_sign = (), staticmethod(is_at_rest), 1

    def __init__(self, brief, settings):
        self.interface, self.done = brief.interface, 0
        signals = [item.model_copy(update={"limits": None}) for item in self.interface.signals]
        back = centring(self.interface.replaced(signals=signals), 6 * self.recovery_sign)
        self._homing = Homing(centring(self.interface), self.rest, back)

    def next_round(self):
        if self.done > len(self.trials):
            raise InfeasibleError("the script is over")
        forces = self.trials[min(self.done, len(self.trials) - 1)]
        agent = schedule_agent([[force] for force in forces])
        return Round([agent], duration_s=len(forces) * 0.02, tolerates_gaps=True)

    def improve(self, outcomes):
        self.done += 1
        if self.done < len(self.trials):
            return Verdict.PRACTISE
        self.done += 1
        return Verdict.FINISHED

    def homing(self):
        return self._homing if self.done else None

    def freeze(self):
        return centring(self.interface)

    def snapshot(self):
        return {}

    def restore(self, snapshot):
        pass


@pytest.fixture
def follow(wire, background, monkeypatch):
    def follow(*trials, task=TASK, event=lambda rail: None, script=(), **options):
        learner = type("Script", (Scripted,), {"trials": trials, **dict(script)})
        monkeypatch.setattr(model, "LEARNER", learner)
        rail, seen = Rail(TASK), []
        train = partial(hil.train, on_progress=seen.append, **LINK | options)
        training = rail.serve(wire, background(train, task, Serial(wire.port)), event)
        return training, rail, seen

    return follow


def stages(seen):
    return [(doing, [*group]) for doing, group in groupby(seen, lambda status: status.doing)]


def left_at(position_m):
    """A crash leaves the cart there, to be rocked by the pole."""

    def event(rail):
        if rail.crashes and rail.state.friction_n < 0.2:
            state = rail.state
            state.position_m, state.velocity_m_s, state.friction_n = position_m, 0.0, 0.2
            state.angle_rad, state.angular_velocity_rad_s = 2.7, 0.0

    return event


def spike(rail):
    rail.frozen_angle = 1.0 if len(rail.history) == 45 else None


def terms_of(task, cap=None):
    return Terms.of(task, Checkpoint.fresh("model", 0).progress, cap, None, None)


@pytest.mark.parametrize(
    ("changes", "goals"),
    [
        ((), [(1, 5)]),
        (("settles =", "# settles ="), [(1, 2.5)]),
        (('of = "angle", within', 'of = "position", within'), [(1, 5), (1, 2.5)]),
        (("[[goals]]", "[rig]\nhold_s = 12\nmax_cost = 9\n[[goals]]"), [(2, 5), (2, None)]),
    ],
)
def test_the_pole_must_settle_in_whole_episodes_whatever_the_goals(changes, goals):
    terms = terms_of(edited_task("swingup", *changes))
    assert [(it.episodes, it.settles and it.settles.for_s) for it in terms.goals] == goals
    assert "angle" in [goal.settles.of for goal in terms.goals if goal.settles]
    assert terms.hold_s == 10 * goals[0][0]


def test_each_episode_starts_from_rest_and_a_hanging_pole_never_passes(follow):
    training, rail, seen = follow(SHAKE, SHAKE, task=BARE, event=spike)
    doings, samples = zip(*stages(seen), strict=True)
    checking = "checking the frozen policy"
    assert doings == ("practising", WAITING, "practising", WAITING, checking, WAITING)
    swings = [np.abs(np.sin([status.signals[1] for status in part])) for part in samples]
    assert swings[1].max() > 0.3 > 0.03 > max(swings[2][0], swings[4][0])
    assert (training.learned, training.failures, rail.crashes) == (False, 0, 0)
    assert (training.status.longest_balance_s, training.report.bad_frames) == (0, 1)
    assert sum(not status.waiting_for for status in samples[0]) > len(SHAKE)  # despite the spike
    assert len(samples[4]) < 450  # of 500, since it could not pass


def test_a_rig_that_will_not_rest_is_waited_for_only_so_long(follow):
    script = {"rest": staticmethod(lambda samples: False)}
    training, _, seen = follow(SHAKE, SHAKE, script=script, duration_s=35)
    assert 15 < len(stages(seen)[1][1]) * 0.02 < 15.3
    assert "budget of 35 s is spent" in training.shortfall  # the check would not have fitted
    assert training.report.stop_reason == Reason.FINISHED


@pytest.mark.parametrize(
    ("task", "lies_m"), [(TASK, 0.53), (ANYWHERE, 0.47)], ids=["beyond it", "no ready windows"]
)
def test_after_a_stop_at_a_limit_the_cart_is_brought_back_while_the_pole_still_swings(
    task, lies_m, follow
):
    training, _, seen = follow([0], RUN_OFF, [0], task=task, event=left_at(lies_m))
    doings, samples = zip(*stages(seen), strict=True)
    back = doings.index("bringing position back gently")
    positions, angles = np.array([status.signals for status in samples[back]]).T
    assert abs(positions[0]) > 0.4 and abs(positions[-1]) < 0.26
    assert np.abs(angles).min() < 3  # outside its ready window
    assert max(abs(status.command) for status in samples[back]) == 1.25
    assert doings[back + 1 : back + 3] == (WAITING, "practising")
    assert "position to stand still" in {status.waiting_for for status in samples[back - 1]}
    assert (training.failures, training.report.stop_reason) == (1, Reason.FINISHED)
    log = hil.read_log(training.report.log)
    assert not log.command.values[~log.live].any()
    assert training.status.time_s == pytest.approx(log.live.sum() * 0.02, abs=0.1)


@pytest.mark.parametrize(("cap", "gentle"), [(None, 1.25), (4, 1.25), (0.8, 0.8)])
def test_a_recovery_has_a_quarter_of_the_reach_within_the_users_cap(cap, gentle):
    assert terms_of(TASK, cap).recovery_reach == {"force": gentle}
    assert terms_of(sim.load_task("pendulum")).recovery_reach == {}


def test_a_recovery_that_pushes_the_wrong_way_ends_the_run(follow):
    training, rail, _ = follow([0], RUN_OFF, [0], event=left_at(0.47), script={"recovery_sign": -1})
    assert training.report.stop_reason == Reason.LIMIT
    assert "went farther out" in training.shortfall
    assert (training.report.safe_value_sent, rail.history[-1][2]) == (True, 0)


def test_without_auto_rearm_nothing_moves_after_a_stop(follow):
    samples = count()

    def key():
        if next(samples) > 400:
            raise EOFError
        return True

    training, _, seen = follow(
        [0], RUN_OFF, SHAKE, auto_rearm=False, key_pressed=key, event=left_at(0.53)
    )
    stopped = [status.command for status in seen if status.falls]
    assert (len(stopped) > 300, any(stopped), training.failures) == (True, False, 1)
