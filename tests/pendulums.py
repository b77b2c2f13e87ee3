"""Policies that hold trials of a pendulum, integrated here from its own equation."""

import math

import numpy as np

from rigloop.controller import History, Origin, pid
from rigloop.sim import parse_task

PERIOD_S, LENGTH_M = 0.02, 0.4
# By unit: the kind of joint, whether its speed is measured, and the unit's size in SI.
JOINTS = {
    "m": ("cart", False, 1),
    "mm": ("cart", False, 1e-3),
    "m/s": ("cart", True, 1),
    "rad": ("arm", False, 1),
    "deg/s": ("arm", True, math.pi / 180),
    "rpm": ("wheel", True, math.tau / 60),
    "rev": ("wheel", False, math.tau),
}


def swing(kind, amplitude, steps):
    """Rows of the joint, its speed, the lean towards the joint's direction, its rate, and the
    joint's acceleration."""
    rows, (joint, speed, lean, rate) = [], (0.0, 0.0, math.pi, 0.0)
    for step in range(10 * steps):
        push = amplitude * math.cos(4.4 * step * PERIOD_S / 10)
        rows.append((joint, speed, lean, rate, push))
        coupling = 1 if kind == "wheel" else math.cos(lean)
        rate += (9.81 * math.sin(lean) - push * coupling) / LENGTH_M * PERIOD_S / 10
        speed += push * PERIOD_S / 10
        joint, lean = joint + speed * PERIOD_S / 10, lean + rate * PERIOD_S / 10
    return np.array(rows[::10])


def with_trials(joint, degrees=False, sense=1, own_rate=False, name="rig", unit="N"):
    """For a task with no plant. In degrees, upright is 180. Each prediction is 0.02 rad off."""
    kind, is_speed, size = JOINTS.get(joint, ("wheel", True, 1))
    turn, upright = (360, 180) if degrees else (math.tau, 0)
    angle = f'{{ name = "b", wrap = {turn}, range = [{upright - turn / 2}, {upright + turn / 2}] }}'
    signals = [angle, *['{ name = "c", unit = "rad/s", range = [-30, 30] }'] * own_rate]
    if joint:
        limits = f"range = [{-3 / size}, {3 / size}], limits = [{-2 / size}, {2 / size}]"
        signals.append(f'{{ name = "a", unit = "{joint}", {limits} }}')
    text = f"""
        period_s = {PERIOD_S}
        duration_s = 5
        signals = [{", ".join(signals)}]
        command = {{ name = "u", unit = '''{unit}''', range = [-5, 5], safe = 0 }}
        cost.terms = [{{ of = "b", target = {upright} }}]
    """
    interface, trials = parse_task(text).interface, []
    for number, (amplitude, steps) in enumerate([(0.5, 30), (4.5, 150)]):
        position, speed, lean, rate, push = swing(kind, amplitude, steps).T
        counts = np.round(sense * lean / math.tau * 2048)
        columns = [interface.signals[0].reduced(upright + counts / 2048 * turn)]
        columns += [sense * rate] * own_rate + [(speed if is_speed else position) / size] * bool(
            joint
        )
        predicted = np.transpose(columns)
        predicted[:, 0] = interface.signals[0].reduced(predicted[:, 0] + 0.02 * turn / math.tau)
        predicted[::25] = np.nan
        trials.append(np.column_stack([np.full(steps, number), *columns, push, predicted]))
    origin = Origin(task_name=name, task_text=text, learner="model", on_a_rig=True)
    history = History(trials=np.vstack(trials).astype(np.float32))
    return pid(interface, 1, signal="b").with_record(origin, history)
