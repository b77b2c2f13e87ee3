"""Samples on which an integer policy is compared with the floating-point controller."""

from collections.abc import Iterator, Mapping

import numpy as np

from ..interface import Interface, Signal

# Of each trial: its steps, how far it roams, and its noise, as fractions of each half span.
_TRIALS = (
    (4000, 0.01, 0.001),
    (4000, 1.0, 0.001),
    (2000, 0.1, 0.01),
    (1000, 1.0, 0.1),
    (500, 0, 1),
)
_SEGMENTS = 8
_ANGLE_REACH = 0.24  # of a turn, so that no difference of two passes the seam


def trial_samples(interface: Interface, trim: Mapping[str, float]) -> Iterator[np.ndarray]:
    """Ramps, holds and noise, within the limits. Each value is just that of its count."""
    random = np.random.default_rng(0)
    followed = {reference.name: reference.of for reference in interface.references}
    for steps, reach, noise in _TRIALS:
        columns: dict[str, np.ndarray] = {}
        for signal in interface.observed:
            scale, (low, high) = interface.scales[signal.name], interface.span(signal.name)
            if signal.wrap:
                low, high = _arc(
                    interface, signal, trim.get(followed.get(signal.name, signal.name))
                )
            centre = np.clip(trim.get(signal.name, (low + high) / 2 * bool(signal.wrap)), low, high)
            levels = np.repeat(random.uniform(-reach, reach, _SEGMENTS), 2)
            path = np.interp(np.linspace(0, len(levels) - 1, steps), range(len(levels)), levels)
            moves = (path + random.uniform(-noise, noise, steps)) * (high - low) / 2
            if signal.name in followed:  # or else a high gain would always be saturated
                centre, moves = columns[followed[signal.name]], moves / 16
            values = np.clip(centre + moves, low + 2 * scale.step, high - 2 * scale.step)
            counts = np.rint((values - scale.origin) / scale.step)
            columns[signal.name] = scale.origin + counts * scale.step
        yield np.column_stack([*columns.values()])


def _arc(interface: Interface, angle: Signal, centre: float | None) -> tuple[float, float]:
    """Where it may be, unrolled, near `centre` if there is one."""
    assert angle.wrap
    ranges = (item.range for item in interface.references if item.name == angle.name)
    low, high = angle.arc(next(ranges, angle.limits or angle.extent))
    middle, reach = (low + high) / 2, _ANGLE_REACH * angle.wrap
    if centre is None:  # near its reference, which may lie across the seam
        arcs = (angle.arc(item.range) for item in interface.references if item.of == angle.name)
        centre = sum(next(arcs, (low, high))) / 2
    if centre is not None:
        is_whole = high - low > 0.999 * angle.wrap
        middle = centre if is_whole else centre + angle.shortest(middle - centre)
    half = min((high - low) / 2, reach)
    return middle - half, middle + half
