"""An SVG of a pendulum that plays its clips in turn. It is a sketch, and not to scale."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...controller import Command
from ...controller.jit import Floats
from .clips import Clip
from .mechanism import Joint, Mechanism

_FRAME_S, _PAUSE_S, _LONGEST_S = 0.02, 0.5, 30.0
# A point is x + iy in the SVG's units, from the middle of the machine. y runs downwards.
_POLE, _HALF_RAIL, _ARM, _SPOKE, _HALF_GAUGE = 230, 400, 220, 46, 120
_GAUGE = 440 + 300j
_ELEVATION_RAD, _AZIMUTH_RAD = 0.3, 0.5  # from which an arm is seen
_WHEEL_RAD_A_FRAME = 0.6  # at most: any faster would seem to turn backwards
Points = np.ndarray  # complex: a row for each frame, and a column for each corner of a line


class Chapter(NamedTuple):
    title: str
    start_s: float
    duration_s: float  # without the pause that follows it
    end_s: float


@dataclass(frozen=True)
class Animation:
    kind: str
    command: Command
    chapters: list[Chapter]
    fixed: list[tuple[str, str]]  # a class of the style sheet, and its path
    moving: dict[str, list[str]]  # by class: a path for each frame


def animate(mechanism: Mechanism, clips: Sequence[Clip]) -> Animation:
    interface, joint = mechanism.interface, mechanism.joint
    stride = max(round(_FRAME_S / interface.period_s), 1)
    frame_s = stride * interface.period_s
    most, pause = math.ceil(_LONGEST_S / frame_s) + 1, math.ceil(_PAUSE_S / frame_s)
    sketch = _Sketch(mechanism, clips, frame_s)
    has_predictions = any(clip.predicted is not None for clip in clips)
    chapters: list[Chapter] = []
    moving: dict[str, list[str]] = {}
    for clip in clips:
        rows = np.arange(0, len(clip.signals), stride)
        title = clip.title + f", its first {_LONGEST_S:g} s" * (len(rows) > most)
        rows = np.pad(rows[:most], (0, pause), "edge")
        lines = {"prediction": sketch.prediction(clip)} if has_predictions else {}
        for name, points in (lines | sketch.moving(clip)).items():
            moving.setdefault(name, []).extend(map(_path, points[rows]))
        start_s = chapters[-1].end_s if chapters else 0.0
        times_s = start_s, rows[-1] * interface.period_s, start_s + len(rows) * frame_s
        chapters.append(Chapter(title, *(round(float(time_s), 6) for time_s in times_s)))
    for paths in moving.values():
        paths.append(paths[-1])  # n frames are the n intervals between n + 1 values
    fixed = [(name, _path(np.asarray(points))) for name, points in sketch.fixed()]
    return Animation(joint.kind if joint else "bare", interface.command, chapters, fixed, moving)


class _Sketch:
    """The lines of one machine. Its cart, hub and wheel are markers on their ends."""

    def __init__(self, mechanism: Mechanism, clips: Sequence[Clip], frame_s: float) -> None:
        self._mechanism, self._joint = mechanism, mechanism.joint
        self._kind = self._joint.kind if self._joint else "bare"
        self._gain = self._gain_of(self._joint, clips, frame_s) if self._joint else 0.0

    def fixed(self) -> list[tuple[str, Any]]:
        joint, limits = self._joint, np.empty(0)
        if joint and joint.signal.limits and not joint.is_speed:
            limits = self._gain * _from_middle(joint, np.array(joint.signal.limits))
        gauge = ("gauge", [_GAUGE - _HALF_GAUGE, _GAUGE + _HALF_GAUGE])
        if self._kind == "cart":
            stops = [("limit", [x - 34j, x + 34j]) for x in limits]
            return [gauge, ("rail", [-1.15 * _HALF_RAIL, 1.15 * _HALF_RAIL]), *stops]
        if self._kind == "arm":
            circle = ("track", _ARM * _level(np.linspace(0, math.tau, 61)))
            stops = [("limit", [0.88 * _ARM * at, 1.12 * _ARM * at]) for at in _level(limits)]
            return [
                gauge,
                circle,
                *stops,
                ("stand", [14j, 310j]),
                ("rail", [-90 + 312j, 90 + 312j]),
            ]
        return [gauge, ("track", _POLE * np.exp(1j * np.linspace(0, math.tau, 61)))]

    def moving(self, clip: Clip) -> dict[str, Points]:
        lean, travel = self._mechanism.lean_rad(clip.signals), self._gain * self._travel(clip)
        hinge, tip = (pole := self._pole(lean, travel)).T
        lines = {"arm": _line(0, hinge)} if self._kind == "arm" else {}
        lines["pole"] = pole
        if self._kind == "wheel":
            lines["wheel"] = _line(tip, tip - 1j * _SPOKE * np.exp(1j * (lean + travel)))
        command = self._mechanism.interface.command
        ends = _GAUGE.real - _HALF_GAUGE, _GAUGE.real + _HALF_GAUGE
        safe, sent = (np.interp(x, command.span, ends) for x in (command.safe, clip.commands[:, 0]))
        return lines | {"command": _line(safe, sent) + 1j * _GAUGE.imag}

    def prediction(self, clip: Clip) -> Points:
        """The pole. Where there is no prediction, it lies behind the measured one."""
        signals = clip.signals
        if clip.predicted is not None:
            signals = np.where(np.isnan(clip.predicted), signals, clip.predicted)
        # A predicted speed starts afresh, so it does not add up to a position.
        is_speed = self._joint and self._joint.is_speed
        travel = self._travel(clip if is_speed else Clip("", signals, clip.commands))
        return self._pole(self._mechanism.lean_rad(signals), self._gain * travel)

    def _pole(self, lean: Floats, travel: Floats) -> Points:
        if self._kind == "arm":
            hinge, ahead = _ARM * _level(travel), _level(travel + math.pi / 2)
            upwards = -1j * math.cos(_ELEVATION_RAD)
            return _line(hinge, hinge + _POLE * (np.sin(lean) * ahead + np.cos(lean) * upwards))
        reach = 1.5 * _HALF_RAIL
        hinge = np.clip(travel, -reach, reach) if self._kind == "cart" else 0
        return _line(hinge, hinge - 1j * _POLE * np.exp(1j * lean))

    def _travel(self, clip: Clip) -> Floats:
        """In metres or radians: from the middle, or from the start if only a speed is known."""
        joint, period_s = self._joint, self._mechanism.interface.period_s
        if joint is None:
            return np.zeros(len(clip.signals))
        if not joint.is_speed and joint.kind != "wheel":
            return _from_middle(joint, clip.signals[:, joint.column])
        return np.cumsum(np.r_[0.0, joint.rate(clip.signals, period_s)]) * period_s

    def _gain_of(self, joint: Joint, clips: Sequence[Clip], frame_s: float) -> float:
        """From travel to the sketch: a rail fills the width, and a wheel is slowed."""
        if joint.kind == "arm":
            return 1.0
        if joint.kind == "wheel":
            period_s = self._mechanism.interface.period_s
            top = max(np.abs(joint.rate(clip.signals, period_s)).max(initial=0) for clip in clips)
            return _WHEEL_RAD_A_FRAME / max(top * frame_s, _WHEEL_RAD_A_FRAME)
        if joint.is_speed:
            return _HALF_RAIL / (max(np.abs(self._travel(clip)).max() for clip in clips) or 1.0)
        return 2 * _HALF_RAIL / (joint.scale * np.ptp(joint.signal.limits or joint.signal.range))


def _from_middle(joint: Joint, values: Floats) -> Floats:
    signal = joint.signal
    middle = sum(signal.arc(signal.limits or signal.range)) / 2
    return joint.scale * signal.shortest(values - middle)


def _level(bearing_rad: Floats) -> Points:
    """Level unit vectors, as they are seen. Towards the viewer, they turn to the right."""
    seen_rad = bearing_rad + _AZIMUTH_RAD
    return np.sin(seen_rad) + 1j * math.sin(_ELEVATION_RAD) * np.cos(seen_rad)


def _line(start: Any, end: Any) -> Points:
    return np.column_stack(np.broadcast_arrays(start, end))


def _path(points: Points) -> str:
    return "M" + " ".join(f"{round(at.real)} {round(at.imag)}" for at in points.tolist())
