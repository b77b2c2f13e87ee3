"""What kind of pendulum a task has, from the units of its signals and how they move."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy

from ...controller import InputError, Interface, Signal
from ...controller.interface import Cost, FreeAngle, free_angles
from ...controller.jit import Floats, FloatTable
from ...hil.protocol import unit_conversion
from .clips import Clip

Kind = Literal["cart", "arm", "wheel"]
_KINDS: dict[str, Kind] = {"m": "cart", "rad": "arm", "m/s": "cart", "rad/s": "wheel"}
_SMOOTHING_SAMPLES = 2.0
_LEAST_GRAVITY = 0.1  # of the pole's acceleration, RMS, for it to be taken for a pendulum
_SAME_RATE = 0.5  # RMS difference from the pole's rate, as a fraction of that rate


@dataclass(frozen=True)
class Joint:
    """The driven one."""

    kind: Kind
    signal: Signal
    column: int
    scale: float  # from its unit to metres or radians
    is_speed: bool

    def rate(self, signals: FloatTable, period_s: float) -> Floats:
        """Between each sample and the next."""
        values = signals[:, self.column]
        if self.is_speed:
            return self.scale * (values[1:] + values[:-1]) / 2
        return self.scale * self.signal.shortest(np.diff(values)) / period_s


@dataclass(frozen=True)
class Mechanism:
    interface: Interface
    pole: FreeAngle
    joint: Joint | None = None  # None for a bare pendulum
    sense: int = 1  # -1 if a rising angle tips the upright pole against the joint's direction

    def lean_rad(self, signals: FloatTable) -> Floats:
        """From upright, in the direction of the joint."""
        signal, upright = self.pole
        values = signals[:, self.interface.index(signal.name)]
        return self.sense * signal.shortest(values - upright) * math.tau / (signal.wrap or math.tau)

    def lean_rate(self, signals: FloatTable) -> Floats:
        """In rad/s, between each sample and the next."""
        return np.diff(np.unwrap(self.lean_rad(signals))) / self.interface.period_s


def find_mechanism(
    interface: Interface, cost: Cost, clips: Sequence[Clip], is_known_to_swing: bool
) -> Mechanism | None:
    """None without a free angle; or, unless it is known to swing, if no gravity shows in it."""
    candidates = [Mechanism(interface, pole) for pole in free_angles(interface, cost)]
    if not (candidates and clips):
        return None
    starts = [clip.signals[:1] for clip in clips]  # a pole starts hanging, and an arm need not
    bare = min(candidates, key=lambda it: sum(np.cos(it.lean_rad(row)).item() for row in starts))
    found = replace(bare, joint=_driven_joint(bare, clips))
    fit = _fit(found, clips)
    if found.joint and found.joint.kind != "cart":
        # A wheel's angle may be measured, or an arm's speed. Only the arm's effect has cos(lean).
        kind = "arm" if found.joint.kind == "wheel" else "wheel"
        other = replace(found, joint=replace(found.joint, kind=kind))
        if (other_fit := _fit(other, clips)).residual < fit.residual / 2:
            found, fit = other, other_fit
    if not (is_known_to_swing or fit.gravity > _LEAST_GRAVITY):
        return None
    return replace(found, sense=-1 if found.joint and fit.coupling > 0 else 1)


def _driven_joint(bare: Mechanism, clips: Sequence[Clip]) -> Joint | None:
    """The first position, or else the first speed that is not the pole's own."""
    joints = []
    for column, signal in enumerate(bare.interface.signals):
        if signal.wrap and signal != bare.pole.signal:
            joints.append(Joint("arm", signal, column, math.tau / signal.wrap, is_speed=False))
        for unit, kind in {} if signal.wrap else _KINDS.items():
            with suppress(InputError):
                scale, _ = unit_conversion(signal.unit, unit)
                joints.append(Joint(kind, signal, column, scale, is_speed="/" in unit))
    pole = np.concatenate([bare.lean_rate(clip.signals) for clip in clips])

    def is_the_poles(joint: Joint) -> bool:
        own = np.concatenate([joint.rate(clip.signals, bare.interface.period_s) for clip in clips])
        gap = min(np.linalg.norm(own - pole), np.linalg.norm(own + pole))
        return joint.kind == "wheel" and bool(gap <= _SAME_RATE * np.linalg.norm(pole))

    others = (joint for joint in joints if not is_the_poles(joint))
    return min(others, key=lambda joint: joint.is_speed, default=None)


@dataclass(frozen=True)
class _PoleFit:
    """Each is an RMS, as a fraction of the pole's acceleration. Terms keep their signs."""

    gravity: float = 0.0
    coupling: float = 0.0
    residual: float = 1.0


def _fit(mechanism: Mechanism, clips: Sequence[Clip]) -> _PoleFit:
    """Least squares for lean'' = a sin(lean) + b q'' cos(lean) + c lean', on smoothed terms.

    A pole falls behind its joint q, so b < 0 if both have the same direction. A wheel's term has
    no cosine, and a bare pendulum has the command in its place.
    """
    joint, period_s, parts = mechanism.joint, mechanism.interface.period_s, []
    for clip in (clip for clip in clips if len(clip.signals) > 2):
        lean, rate = mechanism.lean_rad(clip.signals)[1:-1], mechanism.lean_rate(clip.signals)
        push = np.diff(joint.rate(clip.signals, period_s)) if joint else clip.commands[1:-1, 0]
        push = push * np.cos(lean) if joint and joint.kind != "wheel" else push
        terms = np.column_stack([np.sin(lean), push, rate[1:] + rate[:-1], np.diff(rate)])
        parts.append(scipy.ndimage.gaussian_filter1d(terms, _SMOOTHING_SAMPLES, axis=0))
    if not parts:
        return _PoleFit()
    terms = np.vstack(parts)
    terms /= np.maximum(np.linalg.norm(terms, axis=0), np.finfo(float).tiny)
    weights = np.linalg.lstsq(terms[:, :-1], terms[:, -1], rcond=None)[0]
    residual = float(np.linalg.norm(terms[:, :-1] @ weights - terms[:, -1]))
    return _PoleFit(weights[0], weights[1], residual)
