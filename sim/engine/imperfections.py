"""What real sensors and drives do to any plant's signals and commands."""

import math
import operator
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Annotated, Any, Final

import numpy as np
from pydantic import Field

from ...controller import InputError, Interface
from ...controller.design import LATE, Drive
from ...controller.jit import Floats, FloatTable, Random, Struct, kernel, normal, rarely
from ...controller.support import Model, NonNegative, Number, unknown
from .parameters import Draw, Parameters, draw_parameters, each_number

_MAX_DELAY_BITS = 6
MAX_DELAY_SAMPLES = 2**_MAX_DELAY_BITS - 1
_LINE_LENGTHS = 3, 15, 31, MAX_DELAY_SAMPLES  # few, since each is another loop to compile


class SensorImperfections(Model):
    offset: Number = 0.0
    noise: NonNegative = 0.0
    step: NonNegative = 0.0


class DriveImperfections(Model):
    delay_samples: Annotated[Number, Field(ge=0, le=MAX_DELAY_SAMPLES, multiple_of=1)] = 0.0
    dead_band: NonNegative = 0.0
    gain: Number = 1.0
    offset: Number = 0.0


_IDEAL = dict(SensorImperfections()), dict(DriveImperfections())


class Imperfections(Struct):
    settings: Floats  # each drive's four, then each sensor's three, in the order of their models
    draws: Sequence[Draw]
    affects_sensors: Final[int]
    affects_drives: Final[int]
    safe_commands: Floats
    pending: FloatTable  # for each command, delay lines of 1, 2, 4 and so on


def parse_imperfections(interface: Interface, given: Mapping[str, Any]) -> dict[str, Parameters]:
    """For each command, then each signal. Raises InputError."""
    schemas: dict[str, type[Model]] = dict.fromkeys(interface.command_names, DriveImperfections)
    schemas |= {signal.name: SensorImperfections for signal in interface.signals}
    for name, keys in given.items():
        if name not in schemas:
            raise InputError(f"imperfections: {unknown('signal or command', name, schemas)}")
        if isinstance(delay := keys.get("delay_samples"), dict) and "between" in delay:
            raise InputError(f"imperfections.{name}.delay_samples: whole numbers vary with each")
    return {
        name: Parameters.parse(schema, given.get(name, {}), f"imperfections.{name}")
        for name, schema in schemas.items()
    }


def longest_delay(imperfections: Mapping[str, Parameters]) -> float:
    """In samples, of any command in any episode."""
    drives = (item for item in imperfections.values() if "delay_samples" in item.nominal)
    return max(max(item.values_of("delay_samples")) for item in drives)


def make_imperfections(interface: Interface, given: Mapping[str, Any]) -> Imperfections:
    settings, draws, is_imperfect, parsed = [], [], [], parse_imperfections(interface, given)
    for item in parsed.values():
        is_imperfect.append(bool(item.spreads) or item.nominal not in _IDEAL)
        slots = {name: slot for slot, name in enumerate(item.nominal, len(settings))}
        draws += item.draws(slots.__getitem__)
        settings += item.nominal.values()
    drives = len(interface.commands)
    return Imperfections(
        settings=np.array(settings),
        draws=draws,
        affects_sensors=any(is_imperfect[drives:]),
        affects_drives=any(is_imperfect[:drives]),
        safe_commands=np.array([command.safe for command in interface.commands]),
        pending=_lines_for(drives, longest_delay(parsed)),
    )


def with_room(imperfections: Imperfections, delay_samples: float) -> Imperfections:
    """The same, in a shape that serves for any other numbers, and for delays up to this."""
    drives, length = imperfections.pending.shape
    return Imperfections(
        settings=imperfections.settings,
        draws=imperfections.draws,
        affects_sensors=True,
        affects_drives=True,
        safe_commands=imperfections.safe_commands,
        pending=_lines_for(drives, max(length, delay_samples)),
    )


def with_drive(interface: Interface, given: Mapping[str, Any], drive: Drive) -> Imperfections:
    """With that gain and delay for every command, in a shape that all the usual tests share."""
    merged = dict(given)
    for command in interface.commands:
        keys = given.get(command.name, {})
        merged[command.name] = keys | {
            "gain": each_number(keys.get("gain", 1), partial(operator.mul, drive.gain)),
            "delay_samples": each_number(keys.get("delay_samples", 0), partial(_delay, drive)),
        }
    room = _delay(LATE, longest_delay(parse_imperfections(interface, given)))
    return with_room(make_imperfections(interface, merged), room)


def _delay(drive: Drive, samples: float) -> int:
    return min(drive.delay(samples), MAX_DELAY_SAMPLES)


def _lines_for(drives: int, delay_samples: float) -> FloatTable:
    return np.zeros((drives, min(n for n in _LINE_LENGTHS if n >= delay_samples)))


@kernel
def begin(imperfections: Imperfections, random: Random, turn: int, place: float) -> None:
    """Until the first command arrives, the drive holds the safe value."""
    draw_parameters(imperfections.draws, random, turn, place, imperfections.settings)
    for index, line in enumerate(imperfections.pending):
        for age in range(len(line)):
            line[age] = imperfections.safe_commands[index]


@kernel
def drive(imperfections: Imperfections, commands: Floats, acting: Floats) -> None:
    """Fill in what acts on the plant in the step for which `commands` were sent."""
    settings = imperfections.settings
    for index, line in enumerate(imperfections.pending):
        command = commands[index]
        if imperfections.affects_drives:
            delay, dead_band, gain, offset = (
                settings[4 * index],
                settings[4 * index + 1],
                settings[4 * index + 2],
                settings[4 * index + 3],
            )
            # The bits of the delay choose the lines that it passes, so that no index varies. They
            # do so by a branch, so that the plant need not wait for a command that is not yet due.
            for bit in range(_MAX_DELAY_BITS):
                passing, first = command, (1 << bit) - 1
                for age in range(first, min(2 * first + 1, len(line))):
                    line[age], passing = passing, line[age]
                if first < len(line) and rarely(int(delay) >> bit & 1 == 0):
                    passing = command
                command = passing
            if rarely(dead_band > 0):
                command = math.copysign(max(abs(command) - dead_band, 0.0), command)
            command *= gain
            if rarely(offset != 0):
                command += offset
        acting[index] = command


@kernel
def sensed(imperfections: Imperfections, random: Random, signal: int, value: float) -> float:
    if not imperfections.affects_sensors:
        return value
    first = 4 * len(imperfections.pending) + 3 * signal
    offset, noise, step = (
        imperfections.settings[first],
        imperfections.settings[first + 1],
        imperfections.settings[first + 2],
    )
    value += offset
    if noise:
        value += noise * normal(random)
    return step * np.rint(value / step) if step else value
