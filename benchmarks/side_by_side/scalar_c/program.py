"""Writing, building, checking and timing the C."""

import inspect
import io
import math
import subprocess
from functools import cache
from pathlib import Path

import jinja2
import numpy as np

from rigloop import firmware_export, sim
from rigloop.controller.policy import frozen_agent

from ..jobs import SEED
from .plant import plant_of
from .printer import Printer, literal

_CHECKED_EPISODES = 100


@cache
def _task_and_plant(name):
    task = sim.load_task(name)
    return task, plant_of(task, name)


class ScalarC:
    """Raises UnprintableError for a plant that it cannot write."""

    def __init__(self, name, folder):
        self.task, self.plant = _task_and_plant(name)
        self._folder, self._program = folder, folder / "episodes"

    def build(self, policy):
        """It must then give the steps and the costs that rigloop does."""
        firmware_export.export(policy, self._folder / "policy.h")
        (source := self._folder / "episodes.c").write_text(self._text())
        subprocess.run(["gcc", "-O2", source, "-o", self._program, "-lm"], check=True)
        ours = self.task.simulator(0).run(frozen_agent(policy), _CHECKED_EPISODES)
        steps, cost = self._run(_CHECKED_EPISODES)[0].T[:2]
        assert np.count_nonzero(steps != ours.steps) <= 1, (steps, ours.steps)
        # An unstable plant magnifies the last bit of a sine until an encoder's count differs. From
        # then on two episodes are only alike, so their costs may scatter, but must show no bias.
        errors = (cost - ours.cost) / ours.cost.mean()
        assert np.median(np.abs(errors)) <= 0.05, errors
        assert abs(errors.mean()) <= 1e-6 + 4 * errors.std() / math.sqrt(len(errors)), errors

    def job(self, episodes):
        """Its CPU seconds and its steps."""
        results, took_s = self._run(episodes)
        return took_s, results[:, 0].sum()

    def _run(self, episodes):
        printed = subprocess.check_output([self._program, str(episodes)], text=True)
        took_s, _, rows = printed.partition("\n")
        return np.loadtxt(io.StringIO(rows), ndmin=2), float(took_s)

    def _text(self):
        task, plant, printer = self.task, self.plant, Printer()
        interface, parameters = task.interface, task.parameters()

        def call(function, **moved):
            names = inspect.signature(function).parameters
            arguments = ", ".join(moved.get(name, f"v_{name}") for name in names)
            return f"{printer.function(function)}({arguments})"

        def stage(length, slopes):
            moved = {
                it: f"v_{it} + {length} * {slopes}.at[{i}]" for i, it in enumerate(plant.states)
            }
            return call(plant.dynamics, time_s=f"v_time_s + {length}", **moved)

        def steps_in(duration_s):
            return round(min(max((duration_s or math.inf) / interface.period_s, 1), 2**30))

        for function in (plant.dynamics, *plant.sensors.values()):
            printer.function(function)
        known = (*plant.states, *interface.command_names, *parameters.nominal, "time_s", "period_s")
        environment = jinja2.Environment(trim_blocks=True, undefined=jinja2.StrictUndefined)
        environment.filters["c"] = literal
        template = environment.from_string(Path(__file__).with_name("episodes.c.j2").read_text())
        return template.render(
            interface=interface,
            plant=plant,
            parameters=parameters,
            flaws=task.imperfections,
            cost=task.file.cost,
            turns={signal.name: signal.wrap for signal in interface.observed},
            noises=[name for name in plant.arguments if name not in known],
            definitions=printer.definitions,
            max_steps=steps_in(task.file.duration_s),
            seed=SEED,
            steps_in=steps_in,
            call_of=call,
            stage=stage,
        )
