import shutil
import subprocess
import sys
import tomllib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import integrate, signal

from rigloop.controller import InputError
from rigloop.hil import read_measurements
from rigloop.sim import Measurements, design, fit, load_task, parse_task, train
from rigloop.sim.identification.samples import resampled
from rigloop.sim.task.edits import edited
from tests.helpers import ROOT, outcomes_of
from tests.logs import logged, replayed, run_against

HEATER = """
period_s = 1
duration_s = 600

[plant]
model = "python"
derivatives = "heater.py:rate"
states = ["temperature"]
lag_s = 30        # a guess
watts = 10
k_per_watt = 5
room_c = 20

# What the rig sends.
[[signals]]
name = "temperature"
range = [-100, 400]

[command]
name = "power"
range = [0, 1]
safe = 0

[cost]
terms = [{ of = "temperature", target = 100 }]

[[goals]]
episodes = 1
max_cost = 1
"""
EQUATION = """
def rate(temperature, power, lag_s, watts, k_per_watt, room_c):
    return (watts * k_per_watt * power + room_c - temperature) / lag_s
"""
LAG_S, RISE_K, ROOM_C = 80.0, 150.0, 25.0
SWITCHING = np.random.default_rng(0).integers(0, 2, 60).repeat(10).astype(float)


@pytest.fixture(scope="module")
def heater(tmp_path_factory):
    folder = tmp_path_factory.mktemp("heater")
    (folder / "heater.py").write_text(EQUATION)
    return parse_task(HEATER, "heater", folder)


def heated(commands, delay=7.0, noise=0.3, seed=0, fine=10):
    """The exact response, from SciPy, of a heater that starts at rest."""
    power = np.r_[np.zeros(round(delay * fine)), np.repeat(commands, fine)]
    decay = np.exp(-1 / fine / LAG_S)
    rise = signal.lfilter([0, RISE_K * (1 - decay)], [1, -decay], power)[::fine][: len(commands)]
    temperature = ROOM_C + rise + noise * np.random.default_rng(seed).normal(size=len(commands))
    return Measurements(np.arange(len(commands)), {"temperature": temperature}, commands)


def with_temperature(measured, values):
    return replace(measured, signals={"temperature": values})


def holds(result, name, truth):
    low, high = result.parameters[name].interval
    return low <= truth <= high


@pytest.fixture(scope="module")
def switched(heater):
    return fit(heater, heated(SWITCHING))


def test_poor_guesses_become_the_true_values(switched):
    assert (switched.ok, switched.delay_samples) == (True, 7)
    assert holds(switched, "lag_s", LAG_S)
    assert holds(switched, "room_c", ROOM_C)
    assert switched.parameters["lag_s"].value == pytest.approx(LAG_S, rel=0.01)
    assert switched.noise["temperature"] == pytest.approx(0.3, rel=0.1)
    check = switched.check.signals["temperature"]
    assert switched.check.commands.shape == check.fitted.shape == switched.check.time_s.shape
    assert check.error < 0.4 < 5 < min(check.given_error, check.error_without_model)


def test_numbers_that_show_only_as_a_product_are_named_and_the_product_is_right(switched):
    watts, k_per_watt = (switched.parameters[name] for name in ("watts", "k_per_watt"))
    assert switched.undetermined == ["watts", "k_per_watt"]
    assert (watts.tied_to, k_per_watt.tied_to) == (("k_per_watt",), ("watts",))
    assert watts.value * k_per_watt.value == pytest.approx(RISE_K, rel=0.01)


def test_the_task_file_keeps_its_comments_and_finds_its_plant_from_another_folder(switched):
    switched.save("fitted.toml")
    task, text = load_task("fitted.toml"), Path("fitted.toml").read_text()
    low, high = task.parameters().spreads["lag_s"].between
    assert (low, high) == pytest.approx(switched.parameters["lag_s"].interval, abs=0.1)
    assert "}        # a guess\n" in text
    assert "\n\n# What the rig sends.\n[[signals]]\n" in text
    assert task.file.imperfections["power"] == {"delay_samples": 7}
    with pytest.raises(InputError, match="exists already"):
        switched.save("fitted.toml")


def test_the_checked_rows_do_not_move_the_values(heater, switched):
    measured = heated(SWITCHING)
    drift = np.maximum(measured.time_s - switched.check.time_s[0], 0) * 0.5
    other = fit(heater, with_temperature(measured, measured.signals["temperature"] + drift))
    assert other.parameters["lag_s"].value == pytest.approx(
        switched.parameters["lag_s"].value, rel=1e-3
    )
    assert "does not predict temperature" in other.shortfall


def test_intervals_hold_the_truth_and_grow_with_the_noise(heater):
    keep = ["k_per_watt", "power.delay_samples"]
    fits = [
        fit(heater, heated(SWITCHING[:300], 0, noise, seed), keep=keep)
        for seed, noise in enumerate([0.1, 1.0] * 4)
    ]
    assert all(holds(item, "lag_s", LAG_S) and holds(item, "watts", RISE_K / 5) for item in fits)
    widths = np.array([np.ptp(item.parameters["lag_s"].interval) for item in fits])
    assert 7 < widths[1::2].mean() / widths[::2].mean() < 14
    errors = np.array([item.parameters["lag_s"].value - LAG_S for item in fits])
    assert np.sqrt(np.mean((errors / widths * 6) ** 2)) > 0.3  # so they are not merely wide


def test_a_step_test_needs_and_gets_the_rest_before_its_step(heater):
    result = fit(heater, heated(np.r_[np.zeros(50), np.full(450, 0.6)], delay=20))
    assert (result.ok, result.delay_samples, result.unused_s) == (True, 20, 0)
    assert holds(result, "room_c", ROOM_C)
    assert "room_c" not in result.undetermined


def test_a_delay_between_two_samples_gives_both(heater):
    result = fit(heater, heated(SWITCHING, delay=3.4, noise=0.1))
    assert result.delay_samples == pytest.approx(3.4, abs=0.1)
    assert result.task.file.imperfections["power"]["delay_samples"] == {"each": [3, 4]}


def test_a_delay_that_no_task_can_hold_is_named(heater):
    result = fit(heater, heated(SWITCHING.repeat(2)[:500], delay=66), keep=["k_per_watt"])
    assert "lengthen period_s" in result.shortfall


def test_a_hand_at_the_start_a_glitch_and_a_gap_are_left_out(heater):
    measured = heated(np.r_[np.zeros(40), 1.0, SWITCHING], delay=0)
    values = measured.signals["temperature"]
    values[:40] = np.linspace(-30, ROOM_C, 40)
    values[200] += 30
    kept = np.r_[:300, 330 : len(values)]
    result = fit(heater, Measurements(kept, {"temperature": values[kept]}, measured.command[kept]))
    assert (result.ok, result.jolts_s, result.unused_s) == (True, [200], pytest.approx(71, abs=1))
    assert holds(result, "lag_s", LAG_S)


def test_a_reversed_drive_is_found(heater):
    measured = heated(SWITCHING)
    cooled = with_temperature(measured, 2 * ROOM_C - measured.signals["temperature"] / 2)
    result = fit(heater, cooled)
    assert (result.ok, result.task.file.imperfections["power"]["gain"]) == (True, -1)
    assert holds(result, "lag_s", LAG_S)


def test_a_stated_number_moves_only_if_the_log_contradicts_it(heater):
    changes = {("plant", "lag_s"): {"between": [20, 40]}, ("plant", "watts"): 30}
    result = fit(parse_task(edited(HEATER, changes), "heater", heater.folder), heated(SWITCHING))
    findings = {name: item.finding for name, item in result.parameters.items()}
    assert [findings[name] for name in ("lag_s", "watts", "k_per_watt", "room_c")] == [
        "fitted",
        "confirmed",
        "undetermined",
        "fitted",
    ]
    assert result.task.file.plant["watts"] == 30


def test_a_log_in_which_nothing_moves_determines_nothing(heater):
    result = fit(heater, heated(np.zeros(300)))
    assert "determines nothing" in result.shortfall
    assert result.undetermined == ["lag_s", "watts", "k_per_watt", "room_c", "power.delay_samples"]


def test_a_signal_that_is_a_parameter_drives_the_plant(heater):
    room = '[[signals]]\nname = "room_c"\nrange = [-50, 100]\n[command]'
    task = parse_task(HEATER.replace("[command]", room), "heater", heater.folder)
    room_c = ROOM_C + 30 * np.roll(SWITCHING, 55)
    measured = heated(SWITCHING + (room_c - ROOM_C) / RISE_K, delay=0)
    result = fit(
        task, Measurements(measured.time_s, measured.signals | {"room_c": room_c}, SWITCHING)
    )
    assert holds(result, "lag_s", LAG_S)
    assert result.noise["temperature"] == pytest.approx(0.3, rel=0.1)


def test_a_linear_plant_gets_new_entries():
    plant = {"model": "linear", "A": [[-0.1]], "B": [0.5], "C": [1]}
    data = tomllib.loads(HEATER) | {"learner": "model"}
    task = parse_task(edited("[plant]", {(key,): data[key] for key in data} | {("plant",): plant}))
    result = fit(task, heated(SWITCHING[:300]))
    fitted = result.task.file.plant
    assert [fitted["A"][0][0], fitted["B"][0]] == pytest.approx([-1 / LAG_S, RISE_K / LAG_S], 0.02)
    assert holds(result, "temperature.offset", ROOM_C)
    assert result.task.settings("model").max_delay_samples == 7


MOTOR = """
def rates(theta, speed, power, push, drag, friction):
    return speed, push * power - drag * speed - friction * speed / (0.04 + speed**2) ** 0.5

def temperature(theta):
    return theta
"""


def with_plant(plant, folder=None):
    data = tomllib.loads(HEATER) | {"period_s": 0.02, "duration_s": 12, "plant": plant}
    data["command"]["range"] = [-6, 6]
    data["signals"][0]["range"] = [-10, 10]
    return parse_task(edited("[plant]", {(key,): data[key] for key in data}), "motor", folder)


@pytest.fixture(scope="module")
def motor(tmp_path_factory):
    """Its signal is a function of a state."""
    folder = tmp_path_factory.mktemp("motor")
    (folder / "motor.py").write_text(MOTOR)
    plant = {"model": "python", "derivatives": "motor.py:rates", "states": ["theta", "speed"]}
    return with_plant(plant | {"push": 4.5, "drag": 2.5, "friction": 1.5}, folder)


@pytest.fixture(scope="module")
def linear_motor():
    return with_plant({"model": "linear", "A": [[0, 1], [0, -2.5]], "B": [0, 4.5], "C": [1, 0]})


def turned(friction, dither, first_row=0):
    """A motor that a PD law brings home from 0.7 rad, 3 samples late. SciPy integrates it."""

    def rates(state, _, volts):
        speed = state[1]
        return speed, 5.2 * volts - 1.7 * speed - friction * speed / np.hypot(0.2, speed)

    random, state, angles, sent = np.random.default_rng(0), np.array([0.7, 0.0]), [], [0.0] * 3
    for wanted in dither * random.uniform(-1, 1, 60).repeat(10):
        angles.append(state[0] + 0.002 * random.normal())
        sent.append(np.clip(wanted - 10 * angles[-1] - 2 * state[1], -6, 6))
        state = integrate.odeint(rates, state, [0, 0.02], (sent[-4],))[-1]
    rows = np.arange(first_row, len(angles))
    return Measurements(
        0.02 * rows, {"temperature": np.array(angles)[rows]}, np.array(sent[3:])[rows]
    )


@pytest.mark.parametrize("first_row", [0, 10])  # at rest, and at full speed
@pytest.mark.parametrize(
    ("plant", "friction", "push"), [("linear_motor", 0, "B_2"), ("motor", 1.1, "push")]
)
def test_the_start_comes_from_the_log_and_is_no_offset(request, plant, friction, push, first_row):
    result = fit(request.getfixturevalue(plant), turned(friction, 0.05, first_row))
    assert (result.ok, result.delay_samples, result.unexplained) == (True, 3, [])
    assert "temperature.offset" not in result.parameters
    assert holds(result, push, 5.2)


def test_a_linear_plant_gets_the_friction_that_it_lacks(linear_motor):
    result = fit(linear_motor, turned(1.1, 3))
    assert (result.ok, result.delay_samples, result.unexplained) == (True, 3, [])
    assert result.task.file.plant["added_friction"] == {"power": "x2"}
    assert result.task.file.plant["B"][1] == pytest.approx(5.2, rel=0.02)


def test_a_command_that_was_logged_late_falls_short(motor):
    measured = turned(1.1, 3)
    result = fit(motor, replace(measured, command=np.r_[np.zeros(4), measured.command[:-4]]))
    assert "power acts before the row that it is logged in" in result.shortfall


def test_a_fit_that_predicts_worse_than_the_task_falls_short(heater):
    changes = {("plant", "lag_s"): LAG_S, ("plant", "watts"): 30, ("plant", "room_c"): ROOM_C}
    task, measured = (
        parse_task(edited(HEATER, changes), "heater", heater.folder),
        heated(SWITCHING, 0),
    )
    weakened = heated(SWITCHING * np.where(measured.time_s < 480, 0.9, 1), 0)
    assert "worse than the task" in fit(task, replace(weakened, command=SWITCHING)).shortfall


def test_a_clipped_sensor_is_refused_until_its_cells_are_emptied(heater):
    measured = heated(SWITCHING)
    values = measured.signals["temperature"]
    top = np.quantile(values, 0.7)
    with pytest.raises(InputError, match=f"temperature stays at {top:g}, its extreme"):
        fit(heater, with_temperature(measured, np.minimum(values, top)))
    result = fit(heater, with_temperature(measured, np.where(values < top, values, np.nan)))
    assert holds(result, "lag_s", LAG_S)


def test_a_machine_at_rest_at_its_extreme_is_not_clipped(heater):
    measured = heated(
        np.r_[np.zeros(100), SWITCHING[:200], np.zeros(700), SWITCHING[:200]], noise=0
    )
    stepped = np.round(measured.signals["temperature"])
    assert np.mean(stepped == ROOM_C) > 0.3
    assert fit(heater, with_temperature(measured, stepped)).ok


def test_an_fmu_is_fitted_through_its_parameters():
    folder = shutil.copytree(ROOT / "examples/fmu", "motor")
    build = [sys.executable, "-m", "pythonfmu", "build", "-f", "motor.py"]
    subprocess.run(build, cwd=folder, check=True)
    task = load_task("motor/motor.toml")
    imperfections = {"angle": {"noise": 0.002}, "voltage": {"delay_samples": 2}}
    voltage = np.tile([3, -3], 4).repeat(12)
    measured = logged(
        task, replayed(voltage), 0, 1.9, plant={"lag": 0.3}, imperfections=imperfections
    )
    result = fit(task, measured)
    assert (result.ok, result.delay_samples) == (True, 2)
    assert result.parameters["lag"].value == pytest.approx(0.3, rel=0.02)


def test_from_a_run_of_a_cart_pole_to_a_policy_for_it():
    task, truth = load_task("cartpole"), {"cart_mass_kg": 0.7, "pole_mass_kg": 0.28}
    changes = {("plant", name): value for name, value in (truth | {"friction_n": 0.15}).items()}
    changes |= {("imperfections", "force", "delay_samples"): 2}
    rig = parse_task(edited(task.text, changes | {("imperfections", "angle", "noise"): 0.002}))
    assert run_against(design(task), rig, "run.csv").ok
    result = fit(task, read_measurements("run.csv", task))
    assert (result.ok, result.delay_samples) == (True, 2)
    assert {name: result.parameters[name].value for name in truth} == pytest.approx(truth, rel=0.1)
    assert result.undetermined == ["inertia_per_mass_m2"]
    assert outcomes_of(train(result.task).policy, rig, 200).failures <= 2


def test_late_and_missing_rows_keep_their_periods_on_a_slow_clock(heater):
    random = np.random.default_rng(0)
    ticks = np.flatnonzero(random.random(2000) > 0.02)
    lateness = 0.05 * random.random(len(ticks)) + 0.6 * (np.arange(len(ticks)) % 97 == 50)
    lateness[:-1] *= np.diff(ticks) == 1
    measured = Measurements(1.7e9 + 1.03 * (ticks + lateness), {"temperature": ticks}, ticks % 2)
    samples = resampled(measured, heater)
    assert samples.period_s == pytest.approx(1.03, rel=1e-4)
    assert np.flatnonzero(np.isfinite(samples.signals)).tolist() == (ticks - ticks[0]).tolist()


def test_a_scopes_rows_are_cut_where_the_command_steps(heater):
    commands = np.random.default_rng(0).random(100)
    time_s, held = np.arange(13, 2000) / 20, commands.repeat(20)[13:]
    held[100] = 9.9e37  # off the screen
    sparse = np.where(np.arange(len(time_s)) % 4 == 0, time_s, np.nan)
    measured = Measurements(time_s - 7.3, {"temperature": sparse}, held)
    samples = resampled(measured, heater)
    assert samples.signals[:, 0] == pytest.approx(np.arange(1, 100) + 0.05)
    assert samples.commands[:, 0] == pytest.approx(commands[1:], abs=1e-5)


@pytest.mark.parametrize(
    ("changes", "options", "cause"),
    [
        ({"time_s": np.arange(600) * 1000.0}, {}, "Is its time in seconds"),
        ({"time_s": np.arange(600) * 5, "command": np.arange(600) % 2}, {}, "between its rows"),
        ({"time_s": np.arange(600) % 300}, {}, "goes back from 299 s to 0 s"),
        ({"time_s": np.arange(600) // 2}, {}, "more decimals"),
        ({"time_s": np.arange(600) + np.arange(600) // 10 * 9}, {}, "too many gaps"),
        ({"time_s": np.arange(10)}, {}, "equally long"),
        ({"command": np.full(600, np.nan)}, {}, "needs 50 rows"),
        ({"signals": {"temp": SWITCHING}}, {}, "unknown signal 'temp'"),
        ({}, {"free": ["lag"]}, "did you mean 'lag_s'"),
        ({}, {"free": ["lag_s"], "keep": ["lag_s"]}, "both"),
    ],
)
def test_what_cannot_be_fitted_is_refused(heater, changes, options, cause):
    with pytest.raises(InputError, match=cause):
        fit(heater, replace(heated(SWITCHING), **changes), **options)


@pytest.mark.parametrize(
    ("name", "cause"), [("scalar", "schedules a filter"), ("gym:CartPole-v1", "Gymnasium")]
)
def test_some_tasks_have_nothing_to_fit(name, cause):
    with pytest.raises(InputError, match=cause):
        fit(load_task(name), heated(SWITCHING))
