"""What real sensors and drives do to any plant's signals and commands."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Final

import numpy as np
from pydantic import Field

from ...controller import InputError, Interface
from ...controller.jit import Floats, FloatTable, Random, Struct, kernel, normal
from ...controller.support import Model, NonNegative, Number, unknown
from .parameters import Draw, Parameters, draw_parameters

MAX_DELAY_SAMPLES = 63


class SensorFlaws(Model):
    offset: Number = 0.0
    noise: NonNegative = 0.0
    step: NonNegative = 0.0


class DriveFlaws(Model):
    delay_samples: Annotated[Number, Field(ge=0, le=MAX_DELAY_SAMPLES, multiple_of=1)] = 0.0
    dead_band: NonNegative = 0.0
    gain: Number = 1.0


_FLAWLESS = dict(SensorFlaws()), dict(DriveFlaws())


class Imperfections(Struct):
    settings: Floats  # each drive's three, then each sensor's three, in the order of their models
    draws: Sequence[Draw]
    has_sensor_flaws: Final[int]
    has_drive_flaws: Final[int]
    safe_commands: Final[Floats]
    pending: FloatTable  # for each command, a ring of the latest
    newest: int = 0


def parse_imperfections(interface: Interface, given: Mapping[str, Any]) -> dict[str, Parameters]:
    """For each command, then each signal. Raises InputError."""
    schemas: dict[str, type[Model]] = dict.fromkeys(interface.command_names, DriveFlaws)
    schemas |= {signal.name: SensorFlaws for signal in interface.signals}
    for name, flaws in given.items():
        if name not in schemas:
            raise InputError(f"imperfections: {unknown('signal or command', name, schemas)}")
        if isinstance(delay := flaws.get("delay_samples"), dict) and "between" in delay:
            raise InputError(f"imperfections.{name}.delay_samples: whole numbers vary with each")
    return {
        name: Parameters.parse(schema, given.get(name, {}), f"imperfections.{name}")
        for name, schema in schemas.items()
    }


def make_imperfections(interface: Interface, given: Mapping[str, Any]) -> Imperfections:
    settings, draws, is_flawed = [], [], []
    for flaws in parse_imperfections(interface, given).values():
        is_flawed.append(bool(flaws.spreads) or flaws.nominal not in _FLAWLESS)
        slots = {name: slot for slot, name in enumerate(flaws.nominal, len(settings))}
        draws += flaws.draws(slots.__getitem__)
        settings += flaws.nominal.values()
    drives = len(interface.commands)
    return Imperfections(
        settings=np.array(settings),
        draws=draws,
        has_sensor_flaws=any(is_flawed[drives:]),
        has_drive_flaws=any(is_flawed[:drives]),
        safe_commands=np.array([command.safe for command in interface.commands]),
        pending=np.zeros((drives, MAX_DELAY_SAMPLES + 1)),
    )


@kernel
def begin(flaws: Imperfections, random: Random, turn: int) -> None:
    """Until the first command arrives, the drive holds the safe value."""
    draw_parameters(flaws.draws, random, turn, flaws.settings)
    flaws.newest = 0
    for index in range(len(flaws.pending)):
        for age in range(int(flaws.settings[3 * index])):
            flaws.pending[index, -age & MAX_DELAY_SAMPLES] = flaws.safe_commands[index]


@kernel
def drive(flaws: Imperfections, commands: Floats, acting: Floats) -> None:
    """Fill in what acts on the plant in the step for which `commands` were sent."""
    if not flaws.has_drive_flaws:
        for index in range(len(commands)):
            acting[index] = commands[index]
        return
    flaws.newest = (flaws.newest + 1) & MAX_DELAY_SAMPLES
    for index in range(len(commands)):
        delay, dead_band = int(flaws.settings[3 * index]), flaws.settings[3 * index + 1]
        flaws.pending[index, flaws.newest] = commands[index]
        command = flaws.pending[index, (flaws.newest - delay) & MAX_DELAY_SAMPLES]
        if dead_band:
            command = math.copysign(max(abs(command) - dead_band, 0.0), command)
        acting[index] = flaws.settings[3 * index + 2] * command


@kernel
def sensed(flaws: Imperfections, random: Random, signal: int, value: float) -> float:
    if not flaws.has_sensor_flaws:
        return value
    first = 3 * (len(flaws.pending) + signal)
    offset, noise, step = (
        flaws.settings[first],
        flaws.settings[first + 1],
        flaws.settings[first + 2],
    )
    value += offset
    if noise:
        value += noise * normal(random)
    return step * np.rint(value / step) if step else value
