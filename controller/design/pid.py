"""A PID controller with a filtered derivative, set-point weights and anti-windup, as a policy."""

from collections.abc import Sequence
from math import floor, log2
from typing import Any

import numpy as np

from ..interface import TOP_COUNT, Command, Interface, Signal
from ..policy import Policy, count_of
from ..policy.blocks import Block, Difference, Integrator, Linear, Row
from ..support import InputError, Model, Name, NonNegative, Number, unknown
from .fixed_point import row_for
from .linear_controller import TOLERANCE, LinearController, require_interface, unused_name

_FILTER_RATIO = 10  # of the derivative time to the filter's
_LARGEST_INTEGRAL = 2**29
_LEAST_GAIN = 100  # as stored; its rounding is then within 0.5 %, of an integral that barely moves
Each = Any  # one value for all the commands, or a list with one for each


class _Loop(Model):
    kp: Number
    ki: Number
    kd: Number
    signal: Name | None
    set_point: Name | Number | None
    filter_s: NonNegative | None
    b: Number
    c: Number


def pid(
    interface: Interface,
    kp: Each,
    ki: Each = 0.0,
    kd: Each = 0.0,
    *,
    signal: Each = None,
    set_point: Each = None,
    filter_s: Each = None,
    b: Each = 1.0,
    c: Each = 0.0,
    tolerance: float = TOLERANCE,
) -> Policy:
    """u = safe + kp (b r - y) + ki / s (r - y) + kd s / (1 + filter_s s) (c r - y)

    By backward Euler, in the task's units and seconds. y is `signal`: by default the one that has
    a reference, or the only one. r is `set_point`, a number or the name of a reference or a signal:
    by default the signal's reference, or 0. `filter_s` is by default a tenth of kd / kp.

    The integral stops while the command is saturated in its direction. With several commands each
    has a loop of its own, and any argument may be a list. Raises InputError.
    """
    require_interface(interface)
    given = {"kp": kp, "ki": ki, "kd": kd, "signal": signal, "set_point": set_point}
    loops = _loops(interface, given | {"filter_s": filter_s, "b": b, "c": c})
    *blocks, feedback = _proportional_and_derivative(interface, loops).policy(tolerance).blocks
    assert isinstance(feedback, Linear)
    outputs, sums = {}, []
    for index, (command, loop) in enumerate(zip(interface.commands, loops, strict=True)):
        name, error, integral = (
            unused_name(interface, f"{part}{index}") for part in ("pd", "e", "i")
        )
        outputs[name if loop.ki else command.name] = feedback.outputs[command.name]
        if loop.ki:
            blocks += _error(interface, loop, error)
            blocks.append(_integrator(interface, command, loop, error, integral))
            total = Row(gains=(2**16, 2**16))
            sums.append(Linear(inputs=(name, integral), outputs={command.name: total}))
    feedback = feedback.model_copy(update={"outputs": outputs})
    return Policy(interface, blocks=[*blocks, feedback, *sums])


def _loops(interface: Interface, given: dict[str, Any]) -> list[_Loop]:
    """With every default filled in."""
    names, loops = interface.command_names, []
    lists = {key: np.asarray(value, object).ravel() for key, value in given.items()}
    for key, values in lists.items():
        if len(values) not in (1, len(names)):
            raise InputError(f"{key}: give one value, or one for each of {', '.join(names)}")
    signals = [signal.name for signal in interface.signals]
    usual = [reference.of for reference in interface.references] or signals
    for index in range(len(names)):
        keys = {key: values[index % len(values)] for key, values in lists.items()}
        loop = _Loop.parse(
            {k: v.item() if isinstance(v, np.generic) else v for k, v in keys.items()}
        )
        if loop.signal is None and len(usual) != len(names):
            raise InputError(f'say which signal it controls, as in signal="{usual[0]}"')
        signal = loop.signal or usual[index]
        if signal not in signals:
            raise unknown("signal", signal, signals)
        own = (reference.name for reference in interface.references if reference.of == signal)
        set_point = next(own, 0.0) if loop.set_point is None else loop.set_point
        known = [item.name for item in interface.observed if item.name != signal]
        if isinstance(set_point, str) and set_point not in known:
            raise unknown("set point", set_point, known)
        if not isinstance(set_point, str):
            _check_set_point(interface.signals[signals.index(signal)], set_point)
        if interface.wrap(signal) and loop.b != 1:
            raise InputError(f"{signal} is an angle that wraps, so b must be 1")
        usual_s = abs(loop.kd / loop.kp) / _FILTER_RATIO if loop.kp else interface.period_s
        filter_s = usual_s if loop.filter_s is None else loop.filter_s
        filled = {"signal": signal, "set_point": set_point, "filter_s": filter_s}
        loops.append(loop.model_copy(update=filled))
    return loops


def _check_set_point(signal: Signal, value: float) -> None:
    """One that the signal cannot reach would hold the command at its end."""
    if not signal.covers((value, value)):
        bounds = (
            f"limits are {[*signal.limits]}" if signal.limits else f"range is {[*signal.range]}"
        )
        raise InputError(f"set_point: {signal.name} cannot be {value:g}, as its {bounds}")


def _proportional_and_derivative(interface: Interface, loops: Sequence[_Loop]) -> LinearController:
    """A state is its loop's filtered c r - y, and starts at rest."""
    picks = dict(zip(interface.names, np.eye(len(interface.observed)), strict=False))
    trim: dict[str, float] = {}
    for loop in loops:
        if loop.signal and isinstance(loop.set_point, int | float):
            trim.setdefault(loop.signal, loop.set_point)
    poles, inputs, gains, direct, set_points = [], [], [], [], {}
    for command, loop in zip(interface.commands, loops, strict=True):
        assert loop.signal and loop.set_point is not None and loop.filter_s is not None
        y, r, zero = picks[loop.signal], 0.0, loop.set_point
        if isinstance(zero, str):
            r, set_points[zero], zero = picks[zero], loop.signal, trim.get(zero, 0.0)
        signal = interface.signals[interface.index(loop.signal)]
        error = signal.shortest(loop.b * zero - trim.get(loop.signal, 0.0))  # at the trim
        trim[command.name] = command.safe + loop.kp * error
        gain = loop.kd / (loop.filter_s + interface.period_s)
        poles.append(loop.filter_s / (loop.filter_s + interface.period_s))
        inputs.append((loop.c * r - y) * bool(gain))
        gains.append(gain)
        direct.append(loop.kp * (loop.b * r - y) + gain * inputs[-1])
    A, S = np.diag(poles), np.array(inputs)
    B, C, D = S - A @ S, -np.diag(gains), np.array(direct)
    return LinearController(interface, A, B, C, D, S, trim, set_points)


def _error(interface: Interface, loop: _Loop, name: str) -> list[Block]:
    """y - r, in the signal's counts."""
    assert loop.signal and loop.set_point is not None
    scale, set_point = interface.scales[loop.signal], unused_name(interface, f"r_{name}")
    if not isinstance(loop.set_point, str):
        signal = interface.quantity(loop.signal)
        assert isinstance(signal, Signal)
        return [Difference(name=name, of=loop.signal, minus=count_of(signal, loop.set_point))]
    theirs = interface.scales[loop.set_point]
    if theirs == scale:
        return [Difference(name=name, of=loop.signal, minus=loop.set_point)]
    gains = np.array([theirs.step, theirs.origin - scale.origin]) / scale.step
    row = row_for(gains, np.array([[0, 0, TOP_COUNT]]))
    rescaled = Linear(inputs=(loop.set_point,), outputs={set_point: row})
    return [rescaled, Difference(name=name, of=loop.signal, minus=set_point)]


def _integrator(
    interface: Interface, command: Command, loop: _Loop, error: str, name: str
) -> Integrator:
    """It has room to cancel any proportional term, so only anti-windup stops it."""
    assert loop.signal
    scale, counts = interface.scales[loop.signal], command.counts
    gain = -loop.ki * interface.period_s * scale.step / counts.step
    largest = np.ptp(interface.span(loop.signal)) + np.abs(interface.span(loop.signal)).max()
    proportional = abs(loop.kp) * max(abs(loop.b), 1) * largest / counts.step
    limit = round(min(2 * (counts.highest - counts.lowest + proportional), _LARGEST_INTEGRAL))
    shift = min(floor(log2(TOP_COUNT / abs(gain))), 30)
    if shift < 0 or abs(gain) * 2**shift < _LEAST_GAIN:
        size = "large" if shift < 0 else "small"
        raise InputError(f"ki is too {size} for the ranges of {loop.signal} and {command.name}")
    keys = {"gain": round(gain * 2**shift), "shift": shift, "limit": limit}
    return Integrator.parse(keys | {"name": name, "of": error, "command": command.name})
