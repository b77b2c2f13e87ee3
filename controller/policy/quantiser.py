"""From floats to counts and back: all the floating point in a policy, and all of it float32."""

from typing import Final

import numpy as np

from ..interface import TOP_COUNT, Command, Signal, float_bits
from ..jit import Struct, bits_of, kernel, narrow


class Quantiser(Struct):
    """Its floats are float32 values."""

    lowest_value: float
    highest_value: float
    is_log: Final[int]
    is_angle: Final[int]
    low: float
    counts_per_unit: float
    low_bits: Final[int]
    dropped_bits: Final[int]
    # An angle's limits, which run upwards from the first count, round the seam if need be.
    first_count: int = 0
    arc_counts: int = TOP_COUNT


def quantiser_for(signal: Signal) -> Quantiser:
    quantiser = _without_an_arc(signal)
    if signal.wrap and signal.limits:
        first, last = counts_within(signal, signal.limits)
        quantiser.first_count, quantiser.arc_counts = first, (last - first) & TOP_COUNT
    return quantiser


def _without_an_arc(signal: Signal) -> Quantiser:
    return Quantiser(
        lowest_value=signal.quantisable[0],
        highest_value=signal.quantisable[1],
        is_log=signal.scale == "log",
        is_angle=signal.wrap is not None,
        low=float(np.float32(signal.extent[0])),
        counts_per_unit=signal.counts_per_unit,
        low_bits=float_bits(signal.range[0]),
        dropped_bits=signal.dropped_bits,
    )


def count_of(signal: Signal, value: float) -> int:
    return quantise(_without_an_arc(signal), value)


def counts_within(signal: Signal, window: tuple[float, float]) -> tuple[int, int]:
    """The counts of a window's ends. The first is the larger if it crosses an angle's seam."""
    low, high = signal.arc(window)
    if signal.wrap and high - low >= signal.wrap - 2 * signal.counts.step:
        return 0, TOP_COUNT
    return count_of(signal, window[0]), count_of(signal, window[1])


def nearest_count(command: Command, value: float) -> int:
    """Of a finite value, saturated. It is rounded in integers, so that every chip agrees."""
    counts = command.counts
    single = np.float32(np.clip(value, *command.span))
    halves = int(single * np.float32(2 / counts.step))
    return min(max((halves + (halves > 0)) >> 1, counts.lowest), counts.highest)


@kernel
def quantise(quantiser: Quantiser, value: float) -> int:
    """An angle must be finite. Other forms of this arithmetic differ between chips."""
    single, low = np.float32(value), np.float32(quantiser.low)
    if quantiser.is_log:
        count = min((bits_of(single) - quantiser.low_bits) >> quantiser.dropped_bits, TOP_COUNT)
        return count if single > low else 0
    position = (single - low) * np.float32(quantiser.counts_per_unit)
    if quantiser.is_angle:
        return narrow(np.floor(position)) & TOP_COUNT
    return narrow(min(max(np.float32(0), position), np.float32(TOP_COUNT)))


@kernel
def is_valid(quantiser: Quantiser, value: float, count: int) -> bool:
    """Whether a value, which has this count, is finite and within its limits."""
    is_within = quantiser.lowest_value <= float(np.float32(value)) <= quantiser.highest_value
    if quantiser.is_angle:
        return is_within and (count - quantiser.first_count) & TOP_COUNT <= quantiser.arc_counts
    return is_within


@kernel
def in_units(count: int, multiplier: float, divisor: float) -> float:
    scaled = np.float32(narrow(count)) * np.float32(multiplier)
    return np.float64(scaled / np.float32(divisor))  # in Numba, float() does not widen
