"""Checksums over bytes, by name: every CRC of the usual catalogue, and two simple sums."""

import re
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from functools import reduce
from operator import xor
from typing import NamedTuple

import anycrc

from ...controller import InputError

CHECKSUM_NAME = re.compile("checksum|chksum|crc", re.IGNORECASE)


class Checksum(NamedTuple):
    bits: int
    of: Callable[[bytes], int]


_SUMS = {
    "sum8": Checksum(8, lambda data: sum(data) & 0xFF),
    "xor8": Checksum(8, lambda data: reduce(xor, data, 0)),
}


def find_checksum(name: str, others: Iterable[str] = ()) -> Checksum:
    """Case and punctuation are free. `others` are names to offer if this one is unknown."""
    key = _bare(name)
    if key in _SUMS:
        return _SUMS[key]
    crcs = {_bare(known): known for known in [*anycrc.models, *anycrc.aliases]}
    if key in ("crc8", "crc16"):
        raise InputError(f"many CRCs are called {name}; give the whole name, as in CRC-8/SMBUS")
    if key not in crcs:
        near = [crcs[match] for match in get_close_matches(key, crcs, n=2)]
        choices = ", ".join([*others, *_SUMS, *near])
        raise InputError(f"unknown checksum {name!r}; try {choices}, or a CRC's catalogue name")
    model = anycrc.aliases.get(crcs[key], crcs[key])
    return Checksum(anycrc.models[model].width, anycrc.Model(model).calc)


def _bare(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
