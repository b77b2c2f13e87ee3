"""Short sequences of samples that bring a policy's signals and inputs to chosen counts."""

from typing import Self

import numpy as np

from ...controller import Input, Interface, Signal
from ...controller.interface import TOP_COUNT
from ...controller.jit import Floats, Ints, kernel
from ...controller.policy import Quantiser, counts_within, quantise, quantiser_for

FLOATS_PER_COUNT = 4  # its lowest, its highest, and the neighbour inside each
_MAX_STEPS_TO_FILL_A_SUM = 30


def allowed_counts(interface: Interface) -> list[tuple[int, int]]:
    """For each signal and reference, the counts of its limits, as `counts_within` gives them."""
    return [counts_within(item, item.limits or item.allowed) for item in interface.observed]


def ready_counts(interface: Interface) -> list[tuple[int, int]]:
    """The same for each signal's ready window."""
    return [counts_within(s, s.ready or s.limits or s.extent) for s in interface.signals]


@kernel
def _first_floats(signal: Quantiser, low: float, high: float, out: Floats) -> None:
    """For each count, the least float32 above `low` that reaches it, or else `high`."""
    below, gap = low, high - low
    for count in range(len(out)):
        # Neighbouring counts are about as wide, so the last one's width brackets the next.
        start, above = below, min(float(np.float32(below + 2 * gap)), high)
        if quantise(signal, above) < count:
            above = high
        middle = float(np.float32((below + above) / 2))
        while below < middle < above:
            if quantise(signal, middle) >= count:
                above = middle
            else:
                below = middle
            middle = float(np.float32((below + above) / 2))
        out[count], gap = above, above - start


class Floating:
    """Turns counts into the float32 values that lie at their very edges, within the limits."""

    def __init__(self, interface: Interface) -> None:
        self._firsts, self._bounds = [], []
        for signal in interface.observed:
            ends = np.array(signal.extent, np.float32).tolist()
            firsts = np.empty(TOP_COUNT + 2)
            _first_floats(quantiser_for(signal), ends[0], ends[1], firsts)
            firsts[0] = ends[0]
            self._firsts.append(firsts.astype(np.float32))
            self._bounds.append(np.array(signal.quantisable, np.float32))
        self.lowest, highest = np.array(allowed_counts(interface)).T
        # Across an angle's seam, counts go on into the next turn.
        self.highest = self.lowest + ((highest - self.lowest) & TOP_COUNT)

    def floats(self, counts: np.ndarray, variants: np.ndarray) -> np.ndarray:
        """The last axis of `counts` is the signals. `variants`, from 0 to 3, picks the float."""
        values = np.empty(counts.shape, np.float32)
        is_high, is_inner = variants % 2 == 1, variants >= 2
        inwards = np.where(is_high, -np.inf, np.inf).astype(np.float32)
        for index, (firsts, bounds) in enumerate(zip(self._firsts, self._bounds, strict=True)):
            value = firsts[(counts[..., index] & TOP_COUNT) + is_high]
            value = np.where(is_high, np.nextafter(value, inwards), value)
            value = np.where(is_inner, np.nextafter(value, inwards), value)
            values[..., index] = np.clip(value, *bounds)
        return values


class Sequences:
    """A batch of sequences of signal counts, random until aimed.

    Aiming is a best effort: inputs share signals, and some counts lie beyond the limits.
    """

    def __init__(
        self, interface: Interface, floating: Floating, rng: np.random.Generator, batch: int
    ) -> None:
        self._interface = interface
        self._floating = floating
        shape = batch, self.length_for(interface), len(interface.observed)
        self.counts = rng.integers(floating.lowest, floating.highest, shape, endpoint=True)

    @staticmethod
    def length_for(interface: Interface) -> int:
        kinds = [derived.kind for derived in interface.inputs]
        # The step before the last gives a last command.
        length = 2 + ("rate" in kinds or "previous" in kinds)
        for derived in interface.inputs:
            if derived.kind == "sum":
                low, high, _ = interface.sum_format(derived, interface.scales[derived.of[0]])
                filling = min(2 + 4 * max(-low, high) // TOP_COUNT, _MAX_STEPS_TO_FILL_A_SUM)
                length = max(length, 2 + filling)
        return length

    def aim(self, name: str, target: Ints, step: int = -1) -> Self:
        """Make `name` be `target` at `step`, counted from the end."""
        quantity = self._interface.quantity(name)
        if isinstance(quantity, Signal):
            index = self._interface.index(name)
            bounds = self._floating.lowest[index], self._floating.highest[index]
            if quantity.wrap:
                target = bounds[0] + ((target - bounds[0]) & TOP_COUNT)
            self.counts[:, step, index] = np.clip(target, *bounds)
        elif quantity.kind == "difference":
            self._aim_apart((quantity.of[0], step), (quantity.of[1], step), target)
        elif quantity.kind == "rate" and -step < self.counts.shape[1]:
            self._aim_apart((quantity.of[0], step - 1), (quantity.of[0], step), -target)
        elif quantity.kind == "previous" and -step < self.counts.shape[1]:
            self.aim(quantity.of[0], target, step - 1)
        elif quantity.kind == "sum" and step == -1:
            self._aim_sum(quantity, target)
        return self

    def _aim_apart(self, moved: tuple[str, int], kept: tuple[str, int], gap: Ints) -> None:
        """Make moved - kept = gap. The kept one moves only if the other meets a limit."""
        self.aim(moved[0], self._count(*kept) + gap, moved[1])
        self.aim(kept[0], self._count(*moved) - gap, kept[1])

    def _aim_sum(self, total: Input, target: Ints) -> None:
        """Spread the total among the steps before the last two, which other inputs need."""
        (source,), scale = total.of, self._interface.scales[total.of[0]]
        zero, (*_, divisor) = scale.doubled_zero, self._interface.sum_format(total, scale)
        left = target * divisor - 2 * (self._count(source, -1) + self._count(source, -2) - zero)
        for step in range(-self.counts.shape[1], -2):
            self.aim(source, (zero + left // (-2 - step)) // 2, step)
            left = left - (2 * self._count(source, step) - zero)

    def _count(self, name: str, step: int) -> Ints:
        """Of a signal, difference or rate. Other inputs are taken as 0."""
        quantity = self._interface.quantity(name)
        if isinstance(quantity, Signal):
            return self.counts[:, step, self._interface.index(name)].copy()
        if quantity.kind == "difference":
            return self._count(quantity.of[0], step) - self._count(quantity.of[1], step)
        if quantity.kind == "rate" and -step < self.counts.shape[1]:
            return self._count(quantity.of[0], step) - self._count(quantity.of[0], step - 1)
        return np.zeros(len(self.counts), np.int64)
