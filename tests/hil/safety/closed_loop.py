"""A policy, a guard and a simulated machine in a loop, with no wire between them."""

import math
from typing import NamedTuple

import numpy as np

from rigloop.hil.safety import Channel, Guard, GuardSettings, Stop, float32
from rigloop.sim.engine.episode import prepare
from rigloop.sim.plants.car import Car


def guard_for(task, machine=None):
    interface = task.interface
    own = len(interface.signals)
    references = map(Channel.of_reference, interface.references, interface.observed[own:])
    settings = GuardSettings(
        interface=interface,
        policy_signals=own,
        machine=machine or task.machine,
        channels=[*map(Channel.of, interface.signals), *references],
        timeout_s=1.0,
        armed=True,
        lock_step=True,
    )
    return Guard(settings, 0.0)


def give(guard, sample):
    """The first sample is held until the guard is live, as `plant` holds it."""
    while True:
        guard.inspect([sample], 0.0)
        guard.accept(1, 0.0)
        if guard.live:
            return guard.values
        guard.review(guard.release([math.nan], 0.0))


def objection(task, trace, machine=None):
    """What the guard has against a recorded episode, which is taken as ready; empty if nothing."""
    signals = [signal.model_copy(update={"ready": None}) for signal in task.interface.signals]
    guard = guard_for(task.changed(signals=signals), machine or task.machine)
    try:
        for sample, commands in zip(
            trace.signals.tolist(), trace.command_rows.tolist(), strict=True
        ):
            give(guard, tuple(sample))
            if complaint := guard.jumps.complaint:
                return complaint
            guard.review(guard.release(commands, 0.0))
    except Stop as stop:
        return stop.detail
    return ""


class Drive(NamedTuple):
    stop: Stop | None
    worst_error_m_s: float


def drive(task, policy, number, sensor, event=None, steps=600, **plant):
    """The car of `cruise`. `sensor(step, speed)` reads it, and `event(step, car)` may change it."""
    simulator, guard, worst = task.simulator(1, plant=plant), guard_for(task), 0.0
    memory, random, outputs = (
        simulator.plant.memory,
        simulator.episode.random,
        simulator.episode.outputs,
    )
    prepare(simulator.episode, number, memory)
    simulator.plant.reset(memory, random, outputs)
    policy.reset()
    try:
        for step in range(steps):
            speed, set_speed, gear = outputs.tolist()
            worst = max(worst, abs(speed - set_speed))
            seen = give(guard, (float32(sensor(step, speed)), float32(set_speed), gear))
            (pedal,) = guard.release([policy.step(seen)], 0.0)
            guard.review([pedal])
            if event:
                event(step, Car.at(memory))
            simulator.plant.step(memory, random, np.array([pedal]), outputs)
    except Stop as stop:
        return Drive(stop, worst)
    return Drive(None, worst)


def exact(step, speed):
    return speed


def whole_km_h(step, speed):
    return round(speed * 3.6) / 3.6


def noisy(sensor, deviation, seed=0):
    random = np.random.default_rng(seed)
    return lambda step, speed: sensor(step, speed) + deviation * random.normal()


def stuck_at(value, from_step, until_then=exact):
    return lambda step, speed: value if step >= from_step else until_then(step, speed)


def set_speed_step(size_m_s, at_step=150):
    def event(step, car):
        car.set_speed_m_s += size_m_s * (step == at_step)

    return event
