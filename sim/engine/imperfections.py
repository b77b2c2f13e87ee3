"""What real sensors and drives do to any plant's signals and command."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Final

import numpy as np
from pydantic import Field

from ...controller import InputError, Interface
from ...controller.jit import Floats, Random, Struct, kernel, normal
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
    settings: Floats  # the drive's three, then each sensor's three, in the order of their models
    draws: Sequence[Draw]
    has_sensor_flaws: Final[int]
    has_drive_flaws: Final[int]
    safe_command: float
    pending: Floats  # a ring of the latest commands
    newest: int = 0


def parse_imperfections(interface: Interface, given: Mapping[str, Any]) -> dict[str, Parameters]:
    """For the command, then each signal. Raises InputError."""
    schemas: dict[str, type[Model]] = {interface.command.name: DriveFlaws}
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
    return Imperfections(
        settings=np.array(settings),
        draws=draws,
        has_sensor_flaws=any(is_flawed[1:]),
        has_drive_flaws=is_flawed[0],
        safe_command=interface.command.safe,
        pending=np.zeros(MAX_DELAY_SAMPLES + 1),
    )


@kernel
def begin(flaws: Imperfections, random: Random, turn: int) -> None:
    """Until the first command arrives, the drive holds the safe value."""
    draw_parameters(flaws.draws, random, turn, flaws.settings)
    flaws.newest = 0
    for age in range(int(flaws.settings[0])):
        flaws.pending[-age & MAX_DELAY_SAMPLES] = flaws.safe_command


@kernel
def driven(flaws: Imperfections, command: float) -> float:
    """What acts on the plant in the step for which `command` was sent."""
    if not flaws.has_drive_flaws:
        return command
    delay, dead_band, gain = int(flaws.settings[0]), flaws.settings[1], flaws.settings[2]
    if delay:
        flaws.newest = (flaws.newest + 1) & MAX_DELAY_SAMPLES
        flaws.pending[flaws.newest] = command
        command = flaws.pending[(flaws.newest - delay) & MAX_DELAY_SAMPLES]
    if dead_band:
        command = math.copysign(max(abs(command) - dead_band, 0.0), command)
    return gain * command


@kernel
def sensed(flaws: Imperfections, random: Random, signal: int, value: float) -> float:
    if not flaws.has_sensor_flaws:
        return value
    first = 3 * (signal + 1)
    offset, noise, step = (
        flaws.settings[first],
        flaws.settings[first + 1],
        flaws.settings[first + 2],
    )
    value += offset
    if noise:
        value += noise * normal(random)
    return step * np.rint(value / step) if step else value
