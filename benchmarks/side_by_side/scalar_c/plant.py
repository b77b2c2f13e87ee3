"""What the C needs to know of a task's plant."""

import inspect
import runpy
import shutil
import sys
import tempfile
from pathlib import Path
from types import FunctionType
from typing import NamedTuple
from unittest import mock

import numpy as np
import tomlkit

from rigloop import sim
from rigloop.controller import InputError

from . import cart_pole
from .printer import UnprintableError


class Plant(NamedTuple):
    states: list[str]
    starts: list[str]  # for each state, the parameter that it starts from, or "" for zero
    dynamics: FunctionType
    sensors: dict[str, FunctionType]
    substeps: int  # 0 if `dynamics` takes the whole step

    @property
    def arguments(self):
        functions = (self.dynamics, *self.sensors.values())
        return [*dict.fromkeys(it for f in functions for it in inspect.signature(f).parameters)]


def plant_of(task, path):
    keys, nominal = task.file.plant, task.parameters().nominal
    if keys["model"] == "cart_pole":
        substeps = cart_pole.substeps(task.interface.period_s, nominal["friction_n"])
        starts = ["", "", "start_angle_rad", ""]
        return Plant(cart_pole.STATES, starts, cart_pole.derivatives, {}, substeps)
    if keys["model"] != "python":
        raise UnprintableError(f"a plant of the model {keys['model']}")
    path, states = Path(path), [*keys["states"]]
    file, _, name = (keys.get("derivatives") or keys["step"]).rpartition(":")
    names = _names_in(path.parent / file)
    signals = (signal.name for signal in task.interface.signals)
    sensors = {it: names[it] for it in signals if it not in (*states, *nominal) and it in names}
    substeps = 0 if "step" in keys else keys.get("substeps") or _chosen_substeps(task, path)
    return Plant(states, [f"start_{state}" for state in states], names[name], sensors, substeps)


def _names_in(source):
    """Its neighbours are forgotten afterwards, since rigloop imports them in its own way."""
    known = set(sys.modules)
    with mock.patch("sys.path", [str(source.parent), *sys.path]):
        names = runpy.run_path(str(source))
    for name in set(sys.modules) - known:
        if source.with_name(f"{name}.py").exists():
            del sys.modules[name]
    return names


def _chosen_substeps(task, path):
    """The fewest that, written into the task file, change no bit of any episode's cost."""

    def costs(of_task):
        return of_task.simulator(0).run(task.baseline.agent, 256).cost

    wanted, document = costs(task), tomlkit.parse(path.read_text())
    with tempfile.TemporaryDirectory() as folder:
        for file in filter(Path.is_file, path.parent.iterdir()):
            shutil.copyfile(file, Path(folder, file.name))
        for substeps in sorted({base << shift for base in (1, 3) for shift in range(11)}):
            document["plant"]["substeps"] = substeps
            Path(folder, path.name).write_text(tomlkit.dumps(document))
            try:
                if np.array_equal(costs(sim.load_task(Path(folder, path.name))), wanted):
                    return substeps
            except InputError:  # too few
                continue
    raise AssertionError(f"no number of substeps gives the results of {path}")
