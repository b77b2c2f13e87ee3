"""The figures of docs/results.md for the chips: the long proofs, with default settings."""

import time
from functools import cache
from pathlib import Path

import pytest

from rigloop import hil
from rigloop.firmware_export import emulate_controller, emulate_rig, verify
from rigloop.sim import design, load_task, train
from tests.firmware_export.tools import (
    CHIPS,
    assert_same_as_simulation,
    hashed,
    kill_a_live_host,
    stored,
    wait_until,
)
from tests.helpers import ROOT
from tests.machines import machine
from tests.random_policies import awkward_policy, block_policy, large_policy, random_policy

SEEDS = range(6000, 6020)
TARGETS = ["host", *CHIPS]
CRUISE_WITH_TABLES = ROOT / "tests/stored/2/cruise.toml"
KINDS = {
    "pendulum": lambda: learned("pendulum"),  # one table
    "tables": lambda: stored("cartpole-model"),  # continuous, with rates and the last command
    "observer": lambda: design(load_task("cartpole")),
    "tanks": lambda: design(machine("tanks", Path())),  # two commands and two references
    "turntable": lambda: design(machine("turntable", Path())),  # an angle that wraps
    "swingup": lambda: learned("swingup"),  # products and weighted sums
    "furuta": lambda: learned("furuta"),
    "cruise": lambda: learned(CRUISE_WITH_TABLES),  # with a difference and a running sum
    "radar": lambda: learned("radar"),  # with logarithmic signals
    "shifted": lambda: learned("cruise", "sarsa"),
    "hashed": lambda: hashed(learned("cruise", "sarsa")),
}


@pytest.fixture(autouse=True)
def _logs_go_to_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@cache
def learned(task, learner=None, seed=SEEDS[0]):
    training = train(load_task(task), learner, seed)
    assert training.learned, training.shortfall
    return training.policy


def proved(policy, target, **options):
    result = verify(policy, target, **options)
    assert result.mismatches == 0, result.first_mismatch
    return result


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_policy_on_every_target(kind, target):
    policy, started_s = KINDS[kind](), time.perf_counter()
    result = proved(policy, target)
    print(
        f"\n{kind} on {target}: {result.probes:,} probes, {time.perf_counter() - started_s:.0f} s; "
        f"state {result.state_bytes}; flash, RAM, cost {result.flash_bytes}, {result.ram_bytes}, "
        f"{result.cycles or result.instructions}; from floats {result.float_flash_bytes}, "
        f"{result.float_ram_bytes}, {result.float_cycles or result.float_instructions}"
    )
    assert result.probes >= 100_000


@pytest.mark.parametrize("target", TARGETS)
def test_random_policies(target):
    makers = random_policy, awkward_policy, block_policy
    policies = [make(seed) for make in makers for seed in SEEDS[:12]]
    probes = sum(proved(policy, target, probes=10_000).probes for policy in policies)
    print(f"\n{len(policies)} random policies on {target}: {probes:,} probes")


@pytest.mark.parametrize(("target", "cells"), [("cortex-m0", 340), ("cortex-m4", 700)])
def test_a_large_table(target, cells):
    result = proved(large_policy(load_task("cartpole").interface, cells), target)
    print(f"\n{target}: {result.flash_bytes:,} B, {result.probes:,} probes")


@pytest.mark.parametrize(
    ("task", "cycles", "flash_bytes"),
    # Without a filter, a tenth more than before policies could take over without a bump.
    [("pendulum", 188, 437), (CRUISE_WITH_TABLES, 689, 1287), ("cartpole", 3000, 4096)],
)
def test_the_budget_of_an_atmega_on_every_seed(task, cycles, flash_bytes):
    results = [proved(learned(task, seed=seed), "atmega328p", probes=30_000) for seed in SEEDS]
    for key, most in (("cycles", cycles), ("flash_bytes", flash_bytes)):
        figures = [getattr(result, key) for result in results]
        print(f"\n{task} {key}: {min(figures)} to {max(figures)}")
        assert max(figures) <= most


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("task", ["pendulum", "cartpole", "cruise", "radar"])
def test_a_whole_episode_through_the_uart(task, chip):
    with emulate_controller(learned(task), chip) as board:
        print(f"\n{task} on {chip}: {assert_same_as_simulation(learned(task), board.rig)} steps")


@pytest.mark.parametrize("chip", CHIPS)
def test_the_watchdog_after_sigkill(chip):
    policy, delays_s = learned("pendulum"), []  # which never commands the safe value
    with emulate_rig(load_task("pendulum"), chip) as board:
        drives = board.machine.drives
        for _ in range(10):
            drives.clear()
            kill_a_live_host(
                policy, board.rig_file, lambda: sum(d.commands != (0,) for d in [*drives]) > 9
            )
            wait_until(lambda: drives[-1].commands == (0,))
            time.sleep(2.5)  # for the pole to fall, and to be put back
            *_, commanded, tripped = drives
            assert (abs(commanded.commands[0]), tripped.commands) == (3, (0,))
            delays_s.append(tripped.time_s - commanded.time_s)
    print(f"\n{chip}: safe after {1e3 * min(delays_s):.1f} to {1e3 * max(delays_s):.1f} ms")
    assert max(delays_s) <= 0.1


def test_check_train_and_run_against_the_rig_firmware():
    task = load_task("cartpole")
    with emulate_rig(task, "atmega328p", seed=SEEDS[0]) as board:
        assert hil.check(task, board.rig, arm=True).ok
        training = hil.train(task, board.rig, arm=True, auto_rearm=True)
        assert training.learned
        assert hil.run(training.policy, board.rig, arm=True, duration_s=10).ok
    print(f"\nlearned in {training.failures} falls")
