"""Swing-up through a pty, against `rigloop plant --self-reset` with a machine that the task does
not describe: each of its parameters is up to 40 % from the task's.

    SEEDS="1 2 3" pytest -s benchmarks/test_swing_up.py -k "lock_step and furuta"

runs only those seeds. In real time, which takes a minute for each, it runs the first three.
"""

import os
import re
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
from numba.core.dispatcher import Dispatcher

from rigloop import hil, sim
from rigloop.controller.policy import frozen_agent
from rigloop.firmware_export import verify
from tests.hil import plants
from tests.hil.safety.closed_loop import objection

SEEDS = [*map(int, os.environ.get("SEEDS", "").split())] or range(7200, 7220)
FIRST_SUCCESS_S = {"swingup": 9, "furuta": 12}
UPRIGHT_RAD, CAUGHT_S, HELD_S = 0.2, 1.0, 5.0
STARTS, KNOCKS, KNOCK_AT_S = 1000, 40, 7.0


@pytest.fixture(autouse=True)
def _in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def unknown_machine(task, seed):
    """As `machine.toml`. Only its start is left to chance."""
    random, text = np.random.default_rng(seed), task.text
    values = {
        name: value * random.uniform(0.6, 1.4)
        for name, value in task.parameters().nominal.items()
        if name not in task.model.scenario and "gravity" not in name
    }
    values |= {name: random.uniform(*it.values) for name, it in task.spreads.items() if "." in name}
    for name, value in values.items():
        text = re.sub(rf"(?m)^{re.escape(name)} = .*", f"{name} = {value:.6g}", text)
    Path("machine.toml").write_text(text)
    return sim.load_task("machine.toml")


def are_upright(angles):
    return np.abs((angles + np.pi) % (2 * np.pi) - np.pi) <= UPRIGHT_RAD


class Watch:
    """Samples are not read while the learner plans, so a plan is a pause between two."""

    def __init__(self):
        self.trial_starts_s, self.plan_s, self.plan_cpu_s, self.compiles = [], 0.0, 0.0, 0
        self._doing, self._clocks = "", None

    def __call__(self, status):
        clocks = np.array([time.perf_counter(), time.process_time()])
        if self._clocks is not None:
            longest = np.maximum([self.plan_s, self.plan_cpu_s], clocks - self._clocks)
            self.plan_s, self.plan_cpu_s = longest
        if status.doing != self._doing and not status.doing.startswith(("waiting", "bringing")):
            self.trial_starts_s.append(status.time_s)
        self._doing, self._clocks = status.doing, clocks

    def counting_compiles(self):
        """Also loads from the cache, which on a first run would be compilations."""
        add = Dispatcher.add_overload

        def counted(dispatcher, result):
            self.compiles += self._clocks is not None
            add(dispatcher, result)

        return patch.object(Dispatcher, "add_overload", counted)


def first_success_s(log, period_s, trial_starts_s):
    """Rig time before the first trial in which the pole is caught, and before that catch."""
    steps = round(CAUGHT_S / period_s)
    upright = are_upright(log.signals[1].values[log.live])
    caught = np.flatnonzero(np.convolve(upright, np.ones(steps), "valid") == steps)
    if not len(caught):
        return np.inf, np.inf
    catch_s = caught[0] * period_s
    return max(start_s for start_s in trial_starts_s if start_s <= catch_s), catch_s


def try_starts(policy, machine, task):
    """The percentage that are up within 5 s and held, and how many the guard would stop."""
    simulator, held = machine.simulator(1), round(HELD_S / task.file.period_s)
    traces = [simulator.trace(frozen_agent(policy), number) for number in range(STARTS)]
    good = [not it.failed and are_upright(it.signals[-held:, 1]).all() for it in traces]
    return 100 * np.mean(good), sum(bool(objection(task, it)) for it in traces[:5] if not it.failed)


def try_knocks(policy, machine):
    """The percentage that are up again, after a blow that adds 2 to 8 rad/s to a balanced pole."""
    period_s, good = machine.file.period_s, []
    simulator = machine.simulator(2, duration_s=KNOCK_AT_S + 15)
    pole = machine.interface.signals[1].name
    (rate,) = (state for state in machine.model.states.values() if state.rate_of == pole)
    plant, slot = simulator.plant, machine.model.slot_of(rate.field)
    for number, size in enumerate(np.linspace(2, 8, KNOCKS) * np.resize([1, -1], KNOCKS)):

        def step(memory, *others, size=size):
            is_due = simulator.episode.steps == round(KNOCK_AT_S / period_s)
            memory.view(np.float64)[slot] += size * is_due
            return plant.step(memory, *others)

        knocked = type(simulator)(plant._replace(step=step), simulator.episode)
        trace = knocked.trace(frozen_agent(policy), number)
        is_up = are_upright(trace.signals[-round(HELD_S / period_s) :, 1]).all()
        good.append(is_up and not trace.failed)
    return 100 * np.mean(good)


def measure(name, seed, lock_step):
    task, watch = sim.load_task(name), Watch()
    machine = unknown_machine(task, seed)
    link = {"lock_step": lock_step, "timeout_s": 20 if lock_step else None}
    with (
        plants.playing("--seed", seed, *["--lock-step", "--timeout", 20] * lock_step) as port,
        watch.counting_compiles(),
    ):
        training = hil.train(
            task, hil.Serial(port), seed=seed, arm=True, auto_rearm=True, on_progress=watch, **link
        )
    log = hil.read_log(training.report.log)
    first_s, catch_s = first_success_s(log, task.file.period_s, watch.trial_starts_s)
    figures = {
        "learned": training.learned,
        "before the first success (s)": first_s,
        "before the first catch (s)": catch_s,
        "rig time (s)": log.live.sum() * task.file.period_s,
        "stops at a limit": training.failures,
        "longest plan (s)": watch.plan_s,
        "longest plan (CPU s)": watch.plan_cpu_s,
        "compiled while live": watch.compiles,
        "missed deadlines": training.report.missed_deadlines,
    }
    if policy := training.policy:
        held, objections = try_starts(policy, machine, task)
        chip = verify(policy, "atmega328p", probes=10_000)
        figures |= {
            "up and held (%)": held,
            "false stops": objections,
            "up after a knock (%)": try_knocks(policy, machine),
            "cycles": chip.cycles,
            "flash (B)": chip.flash_bytes,
            "cycles from floats": chip.float_cycles,
            "flash from floats (B)": chip.float_flash_bytes,
            "mismatches": chip.mismatches,
        }
    words = ", ".join(f"{key} {value:.4g}" for key, value in figures.items())
    print(f"\n{name} {seed}: {words}. {training.shortfall}", end="", flush=True)
    return figures


def judge(name, runs):
    columns = {key: [run[key] for run in runs if key in run] for key in max(runs, key=len)}
    print(f"\n\n{name}: {sum(columns.pop('learned'))} of {len(runs)} learned; median (least-most)")
    for key, values in columns.items():
        print(f"  {key}: {np.median(values):.4g} ({min(values):.4g}-{max(values):.4g})")
    assert all(run["learned"] for run in runs)
    assert np.median(columns["before the first success (s)"]) <= FIRST_SUCCESS_S[name]
    assert min(columns["up and held (%)"]) >= 99
    most = {"rig time (s)": 60, "stops at a limit": 2, "longest plan (s)": 3}
    most |= {"cycles from floats": 4000, "flash from floats (B)": 6000}
    most |= dict.fromkeys(["compiled while live", "false stops", "mismatches"], 0)
    assert not [key for key, bound in most.items() if max(columns[key]) > bound]


@pytest.mark.parametrize("name", FIRST_SUCCESS_S)
def test_in_lock_step(name):
    judge(name, [measure(name, seed, lock_step=True) for seed in SEEDS])


@pytest.mark.parametrize("name", FIRST_SUCCESS_S)
def test_in_real_time(name):
    judge(name, [measure(name, seed, lock_step=False) for seed in SEEDS[:3]])


@pytest.mark.parametrize("name", FIRST_SUCCESS_S)
def test_in_simulation(name):
    task, times_s, held = sim.load_task(name), [], []
    for seed in SEEDS[:10]:
        started_s = time.perf_counter()
        policy = sim.train(task, seed=seed).policy
        times_s.append(time.perf_counter() - started_s)
        held.append(try_starts(policy, task, task)[0])
    print(f"\n{name}: {np.round(times_s, 1)} s; up and held {np.round(held, 1)} %")
    assert (max(times_s) < 20, min(held) >= 99) == (True, True)


def test_gymnasiums_pendulum():
    task, steps = sim.load_task("gym:Pendulum-v1"), {}
    for learner in "model", "batch":
        trainings = [sim.train(task, learner, seed) for seed in SEEDS[:5]]
        costs = [
            task.simulator(1).run(frozen_agent(it.policy), 200).cost.mean() for it in trainings
        ]
        steps[learner] = [training.steps for training in trainings]
        print(f"\n{learner}: {steps[learner]} steps; mean rewards {-np.round(costs, 1)}")
    assert 100 * np.median(steps["model"]) <= np.median(steps["batch"])
