"""Units as DBC files and firmware spell them, which general libraries misread: Nm, kph, m/s2."""

import math
import re
from typing import NamedTuple

from ...controller import InputError


class _Unit(NamedTuple):
    kind: str
    size: float
    zero: float = 0.0


_SPELLINGS = {
    "ratio": {"|1|-|none": 1, "%|percent": 0.01},
    "length": {"m|meter|metre": 1, "mm": 1e-3, "cm": 0.01, "km": 1e3, "in": 0.0254, "ft": 0.3048},
    "angle": {
        "rad|radian|radians": 1,
        "mrad": 1e-3,
        "deg|degree|degrees|°": math.pi / 180,
        "rev|turn|turns": math.tau,
    },
    "time": {"s|sec": 1, "ms": 1e-3, "us|μs": 1e-6, "min": 60, "h|hr": 3600},
    "length/time": {"kph|kmh|kmph": 1 / 3.6, "mph": 0.44704, "mps": 1},
    "length/time/time": {"g": 9.80665},
    "angle/time": {"rpm": math.tau / 60, "rps": math.tau, "dps": math.pi / 180},
    "force": {"n": 1, "kn": 1e3, "lbf": 4.4482216152605},
    "torque": {"nm": 1, "ncm": 0.01, "nmm": 1e-3},
    "current": {"a": 1, "ma": 1e-3},
    "voltage": {"v": 1, "mv": 1e-3},
    "power": {"w": 1, "kw": 1e3},
    "pressure": {"pa": 1, "hpa|mbar": 100, "kpa": 1e3, "bar": 1e5, "psi": 6894.757293168},
}
_UNITS = {
    spelling: _Unit(kind, size)
    for kind, sizes in _SPELLINGS.items()
    for spellings, size in sizes.items()
    for spelling in spellings.split("|")
} | {
    "k": _Unit("temperature", 1),
    **dict.fromkeys(["degc", "°c"], _Unit("temperature", 1, 273.15)),
    **dict.fromkeys(["degf", "°f"], _Unit("temperature", 5 / 9, 459.67 * 5 / 9)),
}

_OFTEN_SENT = ("deg", "rev", "deg/s", "rpm", "mm", "cm", "km/h", "mph", "mm/s", "mA", "mV")


def mistakable_units(unit: str) -> dict[str, float]:
    """Units that rigs often send in place of this one, each with the scale that leads to it."""
    target = _parse(unit)
    others = {name: _parse(name) for name in _OFTEN_SENT}
    return {
        name: other.size / target.size
        for name, other in others.items()
        if other and target and other.kind == target.kind and other != target
    }


def unit_conversion(given: str, wanted: str) -> tuple[float, float]:
    """The scale and offset from one unit to another. Raises InputError unless they are certain."""
    if given.strip() == wanted.strip():
        return 1.0, 0.0
    source, target = _parse(given), _parse(wanted)
    if source is None or target is None or source.kind != target.kind:
        has, needs = (repr(unit) if unit else "no unit" for unit in (given, wanted))
        raise InputError(
            f"the wire has {has} and the task has {needs}, and no conversion is known; give a "
            "scale, so that the task's value = the wire's value * scale + offset"
        )
    return source.size / target.size, (source.zero - target.zero) / target.size


def _parse(text: str) -> _Unit | None:
    text = re.sub(r"[\s*·._]", "", text.casefold())
    top, *below = re.sub(r"/(\w+?)\^?[2²]$", r"/\1/\1", text).split("/")
    if not all(part in _UNITS for part in (top, *below)):
        return None
    unit = _UNITS[top]
    for part in below:
        unit = _Unit(f"{unit.kind}/{_UNITS[part].kind}", unit.size / _UNITS[part].size)
    return unit
