"""The exported Kalman filter, against FilterPy and against exact arithmetic."""

import subprocess
from fractions import Fraction

import numpy as np
import pytest
from filterpy.kalman import KalmanFilter

from rigloop.controller import Cells, InputError, Origin, Policy, Table
from rigloop.firmware_export import export, export_project, verify
from rigloop.firmware_export.codegen import FilterInC, header_text
from rigloop.firmware_export.targets import find_target
from rigloop.firmware_export.verify.filter_check import differences, make_readings
from rigloop.firmware_export.verify.filter_harness import Readings, run_filter
from rigloop.sim import load_task, parse_task
from tests.filters import WHEEL, tracker
from tests.firmware_export.tools import STRICT, need, stored

EVERYTHING = """
duration_s = 100

[plant]
model = "kalman"
states = ["position", "speed", "bias"]
A = [[1, 1, 0], [0, 0.97, 0.1], [0, 0, 0.99]]
W = [[0.25, 0.5, 0], [0.5, 1, 0], [0, 0, 0.01]]
P0 = [[4, 1, 0], [1, 1, 0.1], [0, 0.1, 2]]
L = { diagonal = [1, 0, 0] }
budget = 900
whole_covariance = true

[[plant.sensors]]
name = "gps"
C = [[1, 0, 0], [0.2, 1, 0]]
R = [[9, 1], [1, 0.3]]
cost = 30
warm_up_steps = 2
warm_up_cost = 7

[[plant.sensors]]
name = "wheel"
C = [0, 1, 1]
R = 0.5
cost = 2.1
miss = 0.1
outage_fraction = 0.2
mean_outage_steps = 6
"""


def erratic(task):
    """A policy whose command changes at random with the first variance."""
    interface, counts = task.interface, task.interface.command.counts
    table = Table.zeros([Cells.over(interface, interface.signals[0].name, 2000)])
    values = np.random.default_rng(0).integers(-counts.highest // 2, 1.5 * counts.highest, 2000)
    tables = [table.holding(values.clip(0, counts.highest))]
    return Policy(interface, tables, origin=Origin(task_text=task.text))


def run(policy, readings, target="host"):
    header = header_text(policy, "f").encode()
    return run_filter(FilterInC.of(policy), find_target(target), header, "f", readings).steps


def differences_in(policy, old="", new=""):
    """The part of `verify` that checks the filter, on a header with this edit."""
    kalman, header = FilterInC.of(policy), header_text(policy, "f").replace(old, new)
    readings = make_readings(kalman, 100)
    steps = run_filter(kalman, find_target("host"), header.encode(), "f", readings).steps
    return differences(policy, kalman, readings, steps)


def compile_and_run(policy, tmp_path, body):
    export(policy, tmp_path / "f.h")
    source = f'#include <stdio.h>\n#include "f.h"\nint main(void) {{ {body} return 0; }}\n'
    (tmp_path / "main.c").write_text(source)
    subprocess.run(["cc", "-std=c99", *STRICT, "main.c", "-o", "main"], cwd=tmp_path, check=True)
    return [*map(float, subprocess.check_output([tmp_path / "main"]).split())]


@pytest.mark.parametrize("target", ["host", "cortex-m4"])
def test_the_estimate_and_its_variances_are_filterpys(target):
    need(target)
    policy = erratic(parse_task(EVERYTHING))
    kalman = FilterInC.of(policy)
    given, readings = kalman.given, make_readings(kalman, 200)
    steps = run(policy, readings, target)
    assert set(steps["due"].ravel()) == {0, 1, 2, 3}
    for estimate, *episode in zip(*readings, steps, strict=True):
        theirs = KalmanFilter(3, 1)
        theirs.x = estimate.astype(float)
        theirs.F, theirs.Q, theirs.P = map(np.array, (given.A, given.W, given.P0))
        for offered, forced, values, answer in zip(*episode, strict=True):
            for bit, reading in enumerate(np.split(values.astype(float), [2])):
                if (offered & answer["due"] | forced) >> bit & 1 and np.isfinite(reading).all():
                    sensor, theirs.dim_z = given.sensors[bit], len(reading)
                    theirs.update(reading, np.array(sensor.R), np.array(sensor.C))
            np.testing.assert_allclose(answer["variances"], theirs.P.diagonal(), rtol=2e-5)
            assert (np.abs(answer["state"] - theirs.x) < 2e-5 * np.sqrt(theirs.P.diagonal())).all()
            theirs.predict()


@pytest.mark.parametrize(("start", "noise"), [("1e12", "1e-8"), ("1e24", "1e-18"), ("1", "0")])
def test_a_reading_far_better_than_the_prior_loses_no_digits(start, noise):
    """Against exact fractions, since float64 fails here too. The estimate starts 1e6 off."""
    task = tracker(
        *("[[4, 0], [0, 1]]", f"{{ diagonal = [{start}, {start}] }}", "[[9]]", noise),
        *("[[0.25, 0.5], [0.5, 1]]", f"{{ diagonal = [0, {float(noise) or 1}] }}"),
    )
    values = np.float32([1e-3, 2e-3, 3.5e-3, 4e-3, 6e-3, 6.5e-3])
    always = np.ones((1, len(values)))
    readings = Readings(np.float32([[1e6, 0]]), always, always, values.reshape(1, -1, 1))
    (steps,) = run(erratic(task), readings)
    transition, r = np.array([[1, 1], [0, 1]], object), Fraction(noise)
    state, covariance = np.array([10**6, 0], object), np.diag([Fraction(start)] * 2)
    for value, answer in zip(values.tolist(), steps, strict=True):
        gain = covariance[0] / (covariance[0, 0] + r)
        state = state + gain * (Fraction(value) - state[0])
        covariance = covariance - np.outer(gain, covariance[0])
        np.testing.assert_allclose(answer["variances"], covariance.diagonal().astype(float), 1e-5)
        np.testing.assert_allclose(answer["state"], state.astype(float), 1e-5)
        state = transition @ state
        covariance = transition @ covariance @ transition.T + np.diag([0, r or 1])


def test_a_long_outage_follows_the_closed_form_and_two_fixes_end_it(tmp_path):
    body = """
        f_filter filter;
        f_filter_reset(&filter, NULL);
        for (long step = 0; step < 100000; ++step) f_filter_predict(&filter);
        printf("%.9g %.9g ", f_filter_variance(&filter, 0), f_filter_covariance(&filter, 1, 0));
        for (float fix = 5.0f; fix < 9.0f; fix += 2.0f) {
            printf("%d ", f_filter_update_gps(&filter, &fix));
            printf("%.9g %.9g ", f_filter_variance(&filter, 0), f_filter_variance(&filter, 1));
            f_filter_predict(&filter);
        }
        printf("%.9g %d", filter.x[f_filter_state_x2], f_filter_failed(&filter));
    """
    k = 1e5
    outage = [4 + k**2 + k**3 / 3 - k / 12, k + k**2 / 2]
    expected = [*outage, 1, 9, k / 4, 1, 9, 2 * 9 + 0.25, 2, 0]
    assert compile_and_run(erratic(tracker()), tmp_path, body) == pytest.approx(expected, rel=2e-3)


def test_a_state_that_decays_to_nothing_leaves_its_share_of_the_others(tmp_path):
    """x1 gains x2, which halves: so twice its first value in all."""
    task = tracker("[0, 1]]\nW = [[0.25, 0.5], [0.5, 1]]", "[0, 0.5]]\nW = [[0, 0], [0, 0]]")
    body = """
        f_filter filter;
        f_filter_reset(&filter, NULL);
        for (int step = 0; step < 300; ++step) f_filter_predict(&filter);
        printf("%.9g %.9g", f_filter_variance(&filter, 0), f_filter_variance(&filter, 1));
    """
    assert compile_and_run(erratic(task), tmp_path, body) == pytest.approx([4 + 2**2, 0], rel=1e-5)


def test_asking_twice_pays_once_and_a_budget_can_be_renewed(tmp_path):
    first = "duration_s = 3000000\ncommand.safe = 1\n"  # it is latched, so it always asks
    task = tracker("L =", "budget = 200000.05\nL =", "cost = 300", "cost = 0.1", first=first)
    body = """
        f_filter filter;
        f_filter_reset(&filter, NULL);
        filter.policy.running = 0;
        for (int day = 0; day < 2; ++day) {
            long uses = 0;
            for (long step = 0; step < 2100000; ++step) {
                uses += f_filter_schedule(&filter) & f_filter_schedule(&filter);
                f_filter_predict(&filter);
            }
            printf("%ld ", uses);
            f_filter_renew(&filter);
        }
    """
    assert compile_and_run(erratic(task), tmp_path, body) == pytest.approx([2e6, 2e6], abs=1)


def test_a_filter_that_overflows_says_so_until_it_is_reset(tmp_path):
    body = """
        f_filter filter;
        f_filter_reset(&filter, NULL);
        filter.W_scale = 1e36f;
        for (int step = 0; step < 50; ++step) f_filter_predict(&filter);
        printf("%u ", f_filter_schedule(&filter));
        printf("%d ", f_filter_failed(&filter));
        f_filter_reset(&filter, NULL);
        printf("%d", f_filter_failed(&filter));
    """
    assert compile_and_run(erratic(tracker()), tmp_path, body) == [0, 1, 0]


@pytest.mark.parametrize("name", ["budget", "satellite-gyro"])
def test_a_filter_with_an_energy_or_a_nearly_perfect_sensor_verifies(name):
    assert differences_in(erratic(load_task(name))) == ([], [])


def test_a_filter_with_every_key_verifies_on_the_smallest_chip(avr):
    result = verify(erratic(parse_task(EVERYTHING)), avr, probes=1)
    assert result.ok, result.first_mismatch
    assert result.float_flash_bytes < result.filter_flash_bytes < 16_000
    assert result.float_cycles < result.filter_cycles


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("next[i] += a", "next[i] -= a", "position is"),
        ("wanted, 2,", "wanted, 3,", "gps_warm_up_left"),
        ("(1.0f - chance) * miss", "0.0f * miss", "wheel_availability"),
    ],
)
def test_a_wrong_estimate_or_signal_is_named(old, new, named):
    assert named in differences_in(erratic(parse_task(EVERYTHING)), old, new).mismatches[0]


def test_verify_notices_an_edit_to_the_library(tmp_path):
    policy = erratic(parse_task(EVERYTHING))
    export_project(policy, tmp_path / "f")
    header = tmp_path / "f/src/f.h"
    header.write_text(header.read_text().replace("0.97f", "0.971f"))
    result = verify(policy, header=header, probes=1)
    assert not result.ok
    assert "variance" in result.first_mismatch


def test_a_stored_scheduler_gains_its_filter():
    assert differences_in(stored("budgeted-filter")) == ([], [])


def test_a_filter_is_left_out_if_it_cannot_give_the_policy_its_signals():
    task = tracker(more=WHEEL, first="signals = [{ name = 'gps_uses', range = [0, 500] }]\n")
    assert "left out: it cannot compute the signal gps_uses" in header_text(erratic(task), "f")


def test_a_filter_that_is_too_large_for_a_chip_is_refused(avr):
    eye = f"{{ diagonal = {[1] * 14} }}"
    matrices = "".join(f"{key} = {eye}\n" for key in ("A", "W", "P0", "L"))
    sensors = f"sensors = [{{ C = {eye}, R = {eye}, cost = 1 }}]"
    policy = erratic(parse_task(f"[plant]\nmodel = 'kalman'\n{matrices}{sensors}"))
    kalman, header = FilterInC.of(policy), header_text(policy, "f").encode()
    with pytest.raises(InputError, match="Kalman filter does not fit the atmega328p"):
        run_filter(kalman, find_target(avr), header, "f", make_readings(kalman, 1))
