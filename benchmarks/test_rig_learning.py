"""Learning through a pty, against `rigloop plant` with a machine that the task does not describe.

Many seeds run in lock-step. One of each kind also runs in real time, which takes about six minutes.
"""

import numpy as np
import pytest

from rigloop import hil, sim
from tests.hil import plants

SEEDS = range(6000, 6010)
MACHINES = {
    "cartpole": plants.UNKNOWN,
    "pendulum": plants.OTHER_PENDULUM,
    "cruise": plants.OTHER_CAR,
}


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hil.copy_rig("cruise", "car.toml")


def learn(name, learner, seed, lock_step, **options):
    words = [
        "--seed",
        seed,
        *["--lock-step"] * lock_step,
        *["--rig", "car.toml"] * (name == "cruise"),
    ]
    with plants.playing(*words) as port:
        connection = hil.load_rig("car.toml", port) if name == "cruise" else hil.Serial(port)
        options |= {"arm": True, "auto_rearm": True, "lock_step": lock_step}
        timeout_s = 5 if lock_step else None
        training = hil.train(
            sim.load_task(name), connection, learner, seed, timeout_s=timeout_s, **options
        )
    assert training.learned, training.shortfall
    return training


def spread(values, form="g"):
    return f"{np.median(values):{form}} ({min(values):{form}}-{max(values):{form}})"


@pytest.mark.parametrize(
    ("name", "learner"),
    [("cartpole", "model"), ("pendulum", "pod"), ("pendulum", "sarsa"), ("cruise", "pod")],
)
def test_from_nothing(name, learner):
    machine = plants.machine(name, *MACHINES[name])
    runs = [learn(name, learner, seed, lock_step=True) for seed in SEEDS]
    falls, times_s = [run.failures for run in runs], [run.status.time_s for run in runs]
    tried = [sim.evaluate(run.policy, machine, 10 if name == "cruise" else 1000) for run in runs]
    held = [100 * (1 - item.failures / item.episodes) for item in tried]
    print(
        f"\n{name} {learner}: falls {spread(falls)}, rig time {spread(times_s, '.0f')} s, held "
        f"{spread(held)} % {sorted(held)}, cost {spread([item.mean_cost for item in tried], '.3g')}"
    )
    if learner == "model":
        assert np.median(falls) <= 3
        assert max(falls) <= 10
        assert max(times_s) <= 120
        assert min(held) >= 99


def test_refining_for_half_as_much_cart_again():
    machine, ratios = plants.machine("cartpole", *plants.HEAVY), []
    for seed in SEEDS:
        simulated = sim.train(sim.load_task("cartpole"), seed=seed).policy
        refined = learn("cartpole", "model", seed, lock_step=True, warm_start=simulated)
        before, after = (sim.evaluate(item, machine, 300) for item in (simulated, refined.policy))
        ratios.append(after.mean_cost / before.mean_cost)
        print(
            f"\n{refined.failures} falls, {refined.status.time_s:.0f} s, {ratios[-1]:.3f}", end=""
        )
    print(f"\ncost after over cost before: {spread(ratios, '.2f')}")
    assert np.median(ratios) <= 1


@pytest.mark.parametrize(
    ("name", "learner"), [("cartpole", "model"), ("pendulum", "pod"), ("cruise", "pod")]
)
def test_in_real_time_no_deadline_is_missed(name, learner):
    plants.machine(name, *MACHINES[name])
    waive = ["limits"] * (name == "pendulum")  # it has no signal for its rail
    training = learn(name, learner, SEEDS[0], lock_step=False, waive=waive)
    report = training.report
    print(
        f"\n{name} {learner}: {training.failures} falls, {training.status.time_s:.0f} s, "
        f"{report.missed_deadlines} of {report.steps} missed, latency {report.latency_ms} ms, "
        f"real-time priority {report.real_time_priority}"
    )
    assert report.missed_deadlines == 0
