"""The figures of docs/targets.md: default settings, on targets not used to tune them."""

import time

import pytest

from benchmarks.fleets import one_big_filter, short_form, targets
from benchmarks.retuning import cost_ratios, with_other_noise
from rigloop.controller.policy import frozen_agent
from rigloop.firmware_export import verify
from rigloop.sim import design, parse_task, train

SEED = 7000
WHITTLE = {"kind": "whittle", "exponent": 0}


@pytest.mark.parametrize(
    ("form", "count", "family"),
    [
        (short_form, 5, "missing"),
        (short_form, 10, "mixed"),
        (short_form, 50, "missing"),
        (one_big_filter, 4, "missing"),
        (one_big_filter, 7, "mixed"),
        (one_big_filter, 8, "sure"),
        (one_big_filter, 10, "priced"),
        (short_form, 5, "sure"),
        (short_form, 5, "priced"),
        (short_form, 10, "fading"),
        (short_form, 50, "sure"),
        (short_form, 50, "mixed"),
    ],
)
def test_against_each_baseline_and_with_other_noise(form, count, family):
    task, started_s = parse_task(form(targets(family, count, SEED))), time.process_time()
    training = train(task, seed=SEED)
    took_s = time.process_time() - started_s
    assert training.learned, training.shortfall
    agent, episodes = frozen_agent(training.policy), 1 if family == "sure" else 3000 // count
    simulator = task.simulator(SEED)
    rivals = [*task.baseline.rivals, task.changed(baseline=WHITTLE).baseline]
    ours = simulator.run(agent, episodes)
    ratios = cost_ratios({it.name: (ours, simulator.run(it.agent, episodes)) for it in rivals})
    retuned = cost_ratios(with_other_noise(task, agent, SEED, episodes))
    figures = ", ".join(f"{name} {ratio:.4f}" for name, ratio in (ratios | retuned).items())
    print(f"\n{form.__name__} {count} {family}: {took_s:.0f} s; {figures}", flush=True)
    assert round(max(ratios.values()), 2) <= 1
    assert max(retuned.values()) <= 1.15


def test_a_steps_time_is_linear_in_the_number_of_targets():
    """In simulation without lanes, and in C with the filter."""
    per_target = []
    for count in 5, 10, 50, 100:
        task = parse_task(short_form(targets("missing", count, SEED)))
        policy = design(task := task.changed(baseline=WHITTLE, duration_s=500))
        simulator, agent = task.simulator(SEED), frozen_agent(policy)._replace(layout=None)
        simulator.run(agent, 1)
        started_s = time.process_time()
        steps = simulator.run(agent, 40).steps.sum()
        step_us = 1e6 * (time.process_time() - started_s) / steps
        chip = verify(policy, "cortex-m4", probes=1)
        print(f"\n{count} targets: {step_us:.2f} us; {chip}", flush=True)
        assert chip.mismatches == 0
        per_target.append((step_us / count, chip.filter_instructions / count))
    assert all(last <= 1.5 * first for first, last in zip(*per_target[::3], strict=True))
