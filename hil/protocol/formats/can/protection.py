"""Counters and checksums of CAN messages, which a DBC names but does not define."""

from collections.abc import Callable
from typing import Self

from pydantic import model_validator

from .....controller import InputError
from .....controller.support import Model
from ...checksums import find_checksum
from ...wiring import Hex


def _byte_sum(number: int) -> int:
    return sum(number.to_bytes(4))


def _honda(frame_id: int, is_extended: bool, data: bytes) -> int:
    nibbles = sum(int(digit, 16) for digit in f"{frame_id:x}{data.hex()}")
    return (8 - nibbles + 3 * is_extended) % 16


# Each has its bits, and takes the data with the checksum's own bits cleared.
_MAKERS: dict[str, tuple[int, Callable[[int, bool, bytes], int]]] = {
    "honda": (4, _honda),
    "tesla": (8, lambda frame_id, _, data: (_byte_sum(frame_id) + sum(data)) % 256),
    "toyota": (8, lambda frame_id, _, data: (_byte_sum(frame_id) + sum(data) + len(data)) % 256),
}


class Protection(Model):
    """What a DBC does not say of a message."""

    counter: str | None = None
    checksum: str | None = None
    algorithm: str | None = None
    data_id: Hex = b""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.checksum is None) != (self.algorithm is None):
            raise InputError("give both checksum, the signal's name, and algorithm")
        if self.data_id and (self.algorithm or "honda").lower() in _MAKERS:
            raise InputError("data_id goes only with a CRC or a plain sum")
        return self

    def checksum_function(
        self, frame_id: int, is_extended: bool, own_bits: bytes
    ) -> Callable[[bytes], int]:
        """It takes the data, with anything where `own_bits` has the checksum's bits set."""
        algorithm, masks = self.algorithm or "", [0xFF ^ byte for byte in own_bits]

        def cleared(data: bytes) -> bytes:
            return bytes(byte & mask for byte, mask in zip(data, masks, strict=True))

        def without(data: bytes) -> bytes:
            return bytes(byte for byte, mask in zip(cleared(data), masks, strict=True) if mask)

        def check_size(bits: int) -> None:
            if bits != (size := int.from_bytes(own_bits).bit_count()):
                raise InputError(f"{algorithm} has {bits} bits, and {self.checksum} has {size}")

        if algorithm.lower() in _MAKERS:
            bits, by_maker = _MAKERS[algorithm.lower()]
            check_size(bits)
            return lambda data: by_maker(frame_id, is_extended, cleared(data))
        checksum = find_checksum(algorithm, _MAKERS)
        check_size(checksum.bits)
        return lambda data: checksum.of(self.data_id + without(data))
