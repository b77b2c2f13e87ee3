"""Exporting a policy as one self-contained C header."""

import re
from pathlib import Path

from ...controller import InputError, Policy
from ...controller.support import StrPath, check_replaceable, write_atomically
from ...hil.runtime import on_the_wire
from . import self_test
from .c_text import render
from .kalman import FilterInC
from .lookups import Lookups
from .protocol import interface_tag
from .reciprocal import Reciprocal
from .steering import allowed_counts, ready_counts
from .step_text import StepText

HEADER_SUFFIXES = ".h", ".hpp"
C_NAME = "[A-Za-z][A-Za-z0-9_]*"
_MARK = b"exported by rigloop"  # in the first line of every header
_LARGEST_AVR_ARRAY = 2**15 - 1
_AVR_REACH = 60_000  # pgm_read sees the first 64 kB, which other constants share


def export(policy: Policy, path: StrPath, *, allow_unfinished: bool = False) -> str:
    """Write the header, whole or not at all, and return the prefix of its C names."""
    policy.require_finished("export it", allow_unfinished)
    name = c_name(path)
    check_replaceable(path, "header", _is_exported)
    write_atomically(path, header_text(policy, name).encode())
    return name


def _is_exported(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.readline(1000)


def c_name(path: StrPath) -> str:
    """`balance` for balance.h, and `my_rig` for my-rig.h. Raises InputError."""
    path = Path(path)
    if path.suffix not in HEADER_SUFFIXES:
        raise InputError(f"{path} is no name for a header: end it in .h")
    return prefix_for(path.stem, path)


def prefix_for(stem: str, path: Path) -> str:
    name = re.sub(r"[-. ]", "_", stem)
    if not re.fullmatch(C_NAME, name):
        raise InputError(
            f"the name of {path} becomes the prefix of its C functions, so it must start with a "
            "letter and hold only ASCII letters, digits, _ and -"
        )
    return name


def header_text(policy: Policy, name: str) -> str:
    """The same policy and name always give the same text."""
    interface, program, lookups = policy.interface, policy.program(), Lookups(name)
    step, arrays = StepText(policy, lookups), lookups.arrays
    wide, kalman = on_the_wire(policy), FilterInC.of(policy)
    sizes = [array.values.nbytes for array in arrays]
    return render(
        "policy.h.j2",
        p=name,
        P=name.upper(),
        origin=policy.origin,
        fingerprint=policy.fingerprint,
        interface=interface,
        interface_tag=interface_tag(wide),
        watched=wide.signals[len(interface.signals) :],
        commands=interface.commands,
        formats=program.commands,
        reciprocals=[Reciprocal.for_decimals(item.decimals) for item in interface.commands],
        signals=program.quantisers,
        allowed_counts=allowed_counts(interface),
        ready_counts=ready_counts(interface),
        step=step,
        arrays=arrays,
        array_bytes=sum(sizes),
        fits_avr=max(sizes, default=0) <= _LARGEST_AVR_ARRAY and sum(sizes) <= _AVR_REACH,
        array_types={str(dtype) for array in arrays for _, dtype in array.numbers},
        helpers=lookups.helpers,
        products=sorted(step.products),
        checksum=self_test.checksum(arrays),
        checksum_factor=self_test.CHECKSUM_FACTOR,
        examples=self_test.examples(policy),
        kalman=kalman.text(name) if kalman else "",
    )
