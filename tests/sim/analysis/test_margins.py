import numpy as np
import pytest

from rigloop.controller import InputError, pid
from rigloop.controller.design import AS_BUILT
from rigloop.controller.policy.agent import frozen_agent
from rigloop.sim import load_task, parse_task
from rigloop.sim.analysis.robustness import MarginTrial, Reach, Result
from rigloop.sim.engine import Simulator
from rigloop.sim.margins import margins
from tests.helpers import edited_task
from tests.machines import TWO_INTEGRATORS

SHORT = ("duration_s = 50", "duration_s = 4")
SEED = 3


@pytest.fixture(scope="module")
def task():
    return edited_task("pendulum", *SHORT, "mass_kg = 0.5", "mass_kg = { between = [0.4, 0.6] }")


@pytest.fixture(scope="module")
def found(pendulum, task):
    return margins(pendulum, task, SEED)


@pytest.fixture(scope="module")
def on_the_road(cruise):
    return margins(cruise, edited_task("cruise", "duration_s = 60", "duration_s = 22"))


def test_the_pod_table_survives_no_delay_and_no_reversed_motor(found):
    delay, reversal = (found.policy.margin(kind, "force") for kind in ("delay", "reversal"))
    assert [(trial.amount, trial.result) for trial in delay.up.trials] == [(1, Result.FAILED)]
    assert (delay.up.survived, delay.up.at_least) == (None, False)
    assert reversal.down.trials[0].failures == found.episodes


@pytest.mark.parametrize("controller", ["policy", "baseline"])
@pytest.mark.parametrize(
    ("kind", "name", "side", "keys"),
    [
        ("gain", "force", "up", lambda x: {"imperfections": {"force": {"gain": x}}}),
        ("parameter", "friction_n", "up", lambda x: {"plant": {"friction_n": x}}),
        (
            "offset",
            "angular_velocity",
            "down",
            lambda x: {"imperfections": {"angular_velocity": {"offset": x}}},
        ),
        (
            "parameter",
            "cart_mass_kg",
            "down",
            lambda x: {"plant": {"cart_mass_kg": {"between": [0.4 * x, 0.6 * x]}}},
        ),
    ],
)
def test_a_margin_holds_when_run_again_and_the_next_amount_does_not(
    pendulum, task, found, controller, kind, name, side, keys
):
    agent = frozen_agent(pendulum) if controller == "policy" else task.baseline.agent.copy()
    usual = task.simulator(SEED, drive=AS_BUILT).run(agent, found.episodes)
    margin = getattr(found, controller).margin(kind, name)
    reach, ladder = getattr(margin, side), getattr(margin.change, side)

    def survives(amount):
        outcomes = task.simulator(SEED, drive=AS_BUILT, **keys(amount)).run(agent, found.episodes)
        few_failures = outcomes.failures <= usual.failures + 0.02 * found.episodes
        swing = np.sort(usual.settling.ringing)[-6]  # of all but 5 in 100
        is_calm = (outcomes.settling.ringing > (1.5 * swing if swing > 1 else 1)).sum() <= 5
        return few_failures and is_calm and outcomes.cost.mean() <= 2 * usual.cost.mean()

    assert survives(reach.survived)
    if reach.at_least:
        assert reach.survived == ladder[-1]
    else:
        assert not survives(ladder[ladder.index(reach.survived) + 1])


def test_a_survival_beyond_a_costly_amount_does_not_widen_the_margin():
    results = [Result.SURVIVED, Result.COSTLY, Result.SURVIVED]
    reach = Reach(
        tuple(MarginTrial(amount, 0, 1.0, result) for amount, result in enumerate(results, 1))
    )
    assert (reach.survived, reach.at_least) == (1, False)


def test_a_start_that_an_offset_puts_beyond_a_limit_is_not_held_against_the_policy(
    pendulum, task, found
):
    simulator = task.simulator(SEED, imperfections={"angle": {"offset": 0.005}})
    assert (simulator.run(frozen_agent(pendulum), found.episodes).steps == 0).sum() > 2
    assert found.policy.margin("offset", "angle").up.survived >= 0.005


def test_cost_and_then_ringing_end_a_margin_where_no_limit_is_passed(on_the_road):
    delay = on_the_road.policy.margin("delay", "pedal").up
    assert {trial.failures for trial in delay.trials} == {0}
    assert [trial.result for trial in delay.trials[-2:]] == [Result.COSTLY, Result.RINGS]
    assert not delay.at_least


def test_only_what_a_task_file_could_hold_is_tried(found, on_the_road):
    efficiency = on_the_road.policy.margin("parameter", "efficiency").up
    assert [trial.amount for trial in efficiency.trials] == [1.1]  # 0.9 times 1.25 is over 1
    assert efficiency.at_least
    no_friction = found.policy.margin("parameter", "friction_n").down
    assert (no_friction.trials, no_friction.at_least) == ((), False)


def test_lists_are_scaled_and_categories_and_the_scenario_are_left_alone(on_the_road):
    gears, final = (
        on_the_road.policy.margin("parameter", name).up.trials[0].mean_cost
        for name in ("gear_ratios", "final_drive")
    )
    assert gears == pytest.approx(final, rel=0.01)  # the car feels only their product
    assert gears != on_the_road.policy.unchanged.cost.mean()
    names = {change.name for change in on_the_road.changes}
    assert {"speed", "mass_kg"} <= names
    assert not names & {"gear", "set_speed_m_s", "step_time_s"}


def test_delay_is_added_to_the_tasks_own(pendulum):
    delays = "[imperfections]\nforce.delay_samples = { each = [0, 60] }\n\n[command]"
    task = edited_task("pendulum", "duration_s = 50", "duration_s = 0.1", "[command]", delays)
    delay = margins(pendulum, task).changes[0]
    assert delay.up == (1, 2, 3)  # the simulator holds 63
    assert delay.keys(2) == {"imperfections": {"force": {"delay_samples": {"each": (2, 62)}}}}


def test_each_command_has_margins_of_its_own():
    """x' = u under u = -k x is stable while k times the period is under 2."""
    task = parse_task(TWO_INTEGRATORS)
    found = margins(pid(task.interface, [12, 3]), task).policy
    fast, slow = (found.margin("gain", name).up.trials for name in ("u", "v"))
    assert (fast[-1].amount, fast[-1].result) == (2, Result.FAILED)
    assert (slow[-1].amount, slow[-1].failures) == (5, 0)
    # With d samples of delay the bound is 2 sin(pi / (4 d + 2)): 1, 0.62, 0.45, 0.35, 0.24.
    delays = [found.margin("delay", name).up.trials[-1].amount for name in ("u", "v")]
    assert delays == [1, 6]


def test_a_loop_that_rings_within_its_limits_does_not_survive():
    """Twice a gain of 12 is unstable, but the command's range keeps x within its limits."""
    task = parse_task(
        "imperfections.v.delay_samples = 30" + TWO_INTEGRATORS.replace("30, 30", "3, 3")
    )
    found = margins(pid(task.interface, [12, 0.2]), task).policy
    gain = found.margin("gain", "u")
    last = gain.up.trials[-1]
    assert (last.amount, last.failures, last.ringing, last.result) == (2, 0, 100, Result.RINGS)
    assert 0.7 in gain.change.down
    assert [found.margin("delay", name).change.up[-1] for name in "uv"] == [10, 15]


def test_a_policy_that_fails_anyway_has_no_margins(pendulum):
    no_drive = (
        '[baseline]\nkind = "relay"\nrate = "angular_velocity"',
        "[imperfections]\nforce.gain = 0",
    )
    found = margins(pendulum, edited_task("pendulum", "= 50", "= 100000", *no_drive))
    assert (found.policy.margins, found.baseline) == ([], None)
    assert (found.episodes, found.duration_s) == (10, 500)  # long episodes are cut short


def test_a_policy_for_another_machine_is_refused(pendulum):
    with pytest.raises(InputError, match="does not fit cruise"):
        margins(pendulum, load_task("cruise"))


def test_all_imperfections_share_one_shape(pendulum, task, monkeypatch):
    shapes, run = set(), Simulator.run

    def noting(simulator, *arguments):
        flaws = simulator.episode.imperfections
        shapes.add((flaws.affects_sensors, flaws.affects_drives, flaws.pending.shape))
        return run(simulator, *arguments)

    assert task.baseline  # its design has shapes of its own
    monkeypatch.setattr(Simulator, "run", noting)
    margins(pendulum, task, SEED)
    assert len(shapes) == 1
