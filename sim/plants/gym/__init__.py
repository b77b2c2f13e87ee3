"""Any Gymnasium environment with a box of observations. See `docs/plants.md`."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import AoT

from ....controller import Command, InputError
from ....controller.jit import Bytes, Floats, Random, below
from ....controller.policy import NO_MEMORY
from ....controller.support import Model
from ...engine import COST, Parameters, Plant, PlantModel, UnnamedPlantError
from .._dependencies import data_read_by, modules_in, noting_reads
from .._pool import Pool
from .defaults import commands_of, signal_names, task_defaults
from .environment import FINISHED, Environment

_TALLIES = ("steps", "terminated")


class _Keys(Model):
    model: str
    id: str
    options: dict[str, Any] = {}  # for gymnasium.make


class _NoParameters(Model):
    pass


class Gym(PlantModel):
    def __init__(self, table: Mapping[str, Any], folder: Path | None) -> None:
        keys = _Keys.parse(table, "plant")
        runs_code = ":" in keys.id or bool(keys.options)  # an option may name a module too
        if runs_code and folder is None:
            raise UnnamedPlantError(f"its environment, gym:{keys.id}, may import any module")
        self._pool = Pool(lambda: Environment(keys.id, keys.options, folder))
        with noting_reads():
            environment = self._pool.lease().item
        modules = modules_in(folder).values() if folder and ":" in keys.id else ()
        code = sorted({Path(str(module.__file__)) for module in modules})
        self._is_discrete, self._spans = environment.is_discrete, environment.spans
        super().__init__(
            parameters=_NoParameters,
            outputs=dict.fromkeys([*signal_names(environment), COST, *_TALLIES], ""),
            command_units=("",) * len(environment.spans),
            why_no_states="Gymnasium has no way to read or set that of an environment",
            tallies=_TALLIES,
            fixed_keys=tuple(_Keys.model_fields),
            other_files=(*code, *data_read_by(code)),
            runs_code=runs_code,
            has_drive=not environment.is_discrete,
        )

    @cached_property
    def defaults(self) -> dict[str, Any]:
        lease = self._pool.lease()
        return task_defaults(lease.item)

    @property
    def commands(self) -> list[dict[str, Any]]:
        return commands_of(self._pool.lease().item)

    def task_defaults(self, parameters: Parameters, given: Mapping[str, Any]) -> dict[str, Any]:
        """A whole task, as a policy carries it, needs no pilot episodes."""
        needed = ("period_s", "duration_s", "learner", "signals", "cost", "goals")
        defaults, usual = (
            {} if all(key in given for key in needed) else self.defaults,
            self.commands,
        )
        if "command" in given:
            return defaults | {"command": _command_defaults(usual[0], given["command"])}
        stated = given.get("commands", [{}] * len(usual))
        if not isinstance(stated, list) or len(stated) != len(usual):
            raise InputError(f"commands: give {len(usual)}, one for each number of the action")
        return defaults | {"commands": [*map(_command_defaults, usual, stated)]}

    def range_of(self, index: int) -> tuple[float, float]:
        return self._spans[index]

    def check_command(self, nominal: Mapping[str, Any], index: int, command: Command) -> None:
        super().check_command(nominal, index, command)
        if self._is_discrete and any(level % 1 for level in command.levels or [0.5]):
            raise InputError("this environment's actions are numbered, so give whole levels")

    def new_plant(self, nominal: Mapping[str, Any], period_s: float, steps: int) -> Plant:
        lease = self._pool.lease()

        def reset(memory: Bytes, random: Random, outputs: Floats) -> None:
            lease.item.reset(below(random, 2**53), outputs[:-3])
            outputs[-3:] = 0.0

        def step(memory: Bytes, random: Random, commands: Floats, outputs: Floats) -> int:
            outputs[-3], status = lease.item.step(commands.tolist(), outputs[:-3])
            outputs[-2] += 1.0
            if status == FINISHED:
                outputs[-1] = 1.0
            return status

        return Plant(reset, step, NO_MEMORY)

    def slot_of(self, name: str) -> int:
        raise KeyError(name)


def model_for(given: Mapping[str, Any], folder: Path | None) -> Gym:
    return Gym(given["plant"], folder)


def task_text(name: str, folder: Path) -> str:
    """The whole task file for an environment. Raises InputError."""
    plant = {"model": "gym", "id": name}
    task = {"description": f"Gymnasium's {name}. Its cost is minus the reward.", "plant": plant}
    model, tables = Gym(plant, folder), []
    for command in model.commands:
        table, guess = tomlkit.table(), command.pop("safe")
        table.update(command)
        table.add(tomlkit.comment(f"safe = {guess}    # a guess; on a rig, you must state it"))
        tables.append(table)
    commands = {"commands": AoT(tables)} if tables[1:] else {"command": tables[0]}
    return tomlkit.dumps(task | model.defaults | commands)


def _command_defaults(usual: dict[str, Any], stated: Any) -> dict[str, Any]:
    keys = stated.keys() if isinstance(stated, dict) else set()
    kept = ("name", "safe") if keys & {"levels", "range"} else usual
    return {key: usual[key] for key in kept} | {"safe_is_a_guess": "safe" not in keys}
