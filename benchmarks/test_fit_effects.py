"""What `fit` makes of a mass of 0.6 kg on machines that do more than their equations say."""

import math
import time
from collections import Counter

import numpy as np
import pytest

from rigloop.sim import Measurements, fit, parse_task

MASS, PERIOD_S, ROWS, PARTS = 0.6, 0.01, 2000, 20
EQUATIONS = """
def slide(position, speed, force, mass, drag):
    return speed, (force - drag * speed) / mass

def spring(position, speed, force, mass, drag, stiffness):
    return speed, (force - drag * speed - stiffness * position) / mass

def motor(speed, force, mass, drag):
    return (force - drag * speed) / mass
"""
TASK = """
period_s = 0.01
duration_s = 4
signals = [{{ name = "{states[0]}", range = [-30, 30] }}]
command = {{ name = "force", range = [-5, 5], safe = 0 }}
cost.terms = [{{ of = "{states[0]}" }}]

[plant]
model = "python"
derivatives = "machines.py:{function}"
states = {states}
mass = 1.0
drag = 0.5
"""
MACHINES = "slide", "slide under PD control", "spring", "motor"
EFFECTS = {
    "none": ["", "gusts"],
    "addable": ["sticking", "Stribeck", "lag", "load", "sticking lag load"],
    "other": ["saturation", "rate_limit", "air_drag", "resonance", "drift", "backlash", "curve"],
}


def logged(machine, effects, seed):
    """By Euler steps of 0.5 ms, with Coulomb friction that truly sticks, two samples late."""
    random, has, h = np.random.default_rng(seed), effects.split(), PERIOD_S / PARTS
    steps = random.uniform(-1, 1, ROWS).repeat(100 if "PD" in machine else 30)
    x = v = far_x = far_v = drive = gust = played = rate = 0.0
    read, sent = [0.0], [0.0, 0.0]
    for row in range(ROWS):
        true = played if "backlash" in has else v if machine == "motor" else x
        true += 0.3 * true * abs(true) * ("curve" in has)
        read.append(true + random.normal() * (0.01 if machine == "motor" else 0.001))
        rate += ((read[-1] - read[-2]) / PERIOD_S - rate) / 2
        wanted = (
            20 * (0.3 * steps[row] - read[-1]) - 3 * rate if "PD" in machine else 3 * steps[row]
        )
        sent.append(min(max(wanted, -5), 5))
        u = min(max(sent[-3], -1.5), 1.5) if "saturation" in has else sent[-3]
        u *= 1 - row / ROWS / 2 * ("drift" in has)
        gust = 0.98 * gust + 0.04 * random.normal() * ("gusts" in has)
        for _ in range(PARTS):
            change = (u - drive) * (h / 0.08 if "lag" in has else 1)
            drive += min(max(change, -12 * h), 12 * h) if "rate_limit" in has else change
            force = drive + gust + 0.4 * ("load" in has) - 8 * x * (machine == "spring")
            force -= (0.8 + 2 * abs(v) * ("air_drag" in has)) * v
            mass = MASS / 2 if "resonance" in has else MASS
            pull = (40 * (x - far_x) + 0.2 * (v - far_v)) * ("resonance" in has)
            far_v += h * pull / mass
            far_x += h * far_v
            friction = 0.6 * ("sticking" in has)
            friction += (0.5 + 0.3 * math.exp(-((v / 0.05) ** 2))) * ("Stribeck" in has)
            before, v = v, v + h * (force - pull) / mass
            v = math.copysign(max(abs(v) - h * friction / mass, 0), v)
            x += h * (before + v) / 2
            shown = v if machine == "motor" else x
            played = min(max(played, shown - 0.03), shown + 0.03)
    name = "speed" if machine == "motor" else "position"
    return Measurements(PERIOD_S * np.arange(ROWS), {name: read[1:]}, sent[2:])


@pytest.mark.parametrize("kind", EFFECTS)
def test_the_mass_is_right_or_the_fit_is_refused(kind, tmp_path):
    (tmp_path / "machines.py").write_text(EQUATIONS)
    outcomes, errors, took_s = Counter(), [0.0], []
    for seed, machine in enumerate(MACHINES, 10):
        states = ["speed"] if machine == "motor" else ["position", "speed"]
        text = TASK.format(states=states, function=machine.split()[0])
        task = parse_task(text + "stiffness = 5" * (machine == "spring"), "machine", tmp_path)
        for effects in EFFECTS[kind]:
            measured, started_s = logged(machine, effects, seed), time.process_time()
            result = fit(task, measured)
            took_s.append(time.process_time() - started_s)
            error = abs(result.parameters["mass"].value / MASS - 1)
            outcomes["written" if result.ok else "refused"] += 1
            errors += [error] * result.ok
            print(f"{machine}, {effects}: {error:.1%} off; {[*result.added]} {result.shortfall}")
    print(
        f"{kind}: {dict(outcomes)}; a written mass is at most {max(errors):.1%} off; "
        f"{np.median(took_s):.1f} CPU s a fit"
    )
    assert max(errors) < (0.15 if kind == "other" else 0.05)
    assert kind == "other" or outcomes["refused"] <= 1
