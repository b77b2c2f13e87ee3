"""Proving that a header decides as its policy does."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..controller import InputError, Policy
from ..controller.compiled import FloatTable, Ints, compiled, kernel
from ..controller.errors import unknown
from ..controller.files import StrPath
from ..controller.program import Program, count_visits, reset, step
from .header import c_name, header_text
from .host_target import find_compiler, run_on_host
from .probes import make_probes

TARGETS = ("host",)
_MAX_HEADER_BYTES = 2**28


@dataclass(frozen=True)
class Verification:
    probes: int
    mismatches: int
    cells: int  # in all tables
    cells_exercised: int
    first_mismatch: str = ""

    @property
    def coverage(self) -> float:
        return self.cells_exercised / self.cells


def verify(policy: Policy, target: str = "host", header: StrPath | None = None) -> Verification:
    """Compile the policy's header, or the given file, and compare every answer bit for bit.

    Raises InputError if there is no compiler, or the file does not compile.
    """
    if target not in TARGETS:
        raise unknown("target", target, TARGETS)
    find_compiler()
    name = c_name(header) if header else "policy"
    source = _read(header) if header else header_text(policy, name).encode()
    if f"{name}_step(".encode() not in source:
        raise InputError(f"{header} has no {name}_step; a header must keep the name of its export")
    probes = make_probes(policy)
    in_c = run_on_host(source, name, probes)

    in_python = np.empty((len(probes), 2))
    visits = np.zeros(policy.row_count, np.int64)
    compiled(_replay)(policy.program(), probes.astype(np.float64), in_python, visits)
    differs = in_c.view(np.uint32) != in_python.astype(np.float32).view(np.uint32)
    wrong = np.flatnonzero(differs.any(axis=1))
    first = ""
    if len(wrong):
        row = wrong[0]
        signals = ", ".join(f"{value:.9g}" for value in probes[row, 1:])
        first = f"at ({signals}) Python gives {_say(in_python[row])} and C gives {_say(in_c[row])}"
    return Verification(len(probes), len(wrong), len(visits), int(np.count_nonzero(visits)), first)


def _read(path: StrPath) -> bytes:
    try:
        with Path(path).open("rb") as file:
            source = file.read(_MAX_HEADER_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(source) > _MAX_HEADER_BYTES:
        raise InputError(f"{path} is larger than any header, {_MAX_HEADER_BYTES >> 20} MiB")
    return source


def _say(answer: np.ndarray) -> str:
    return f"{answer[0]:.7g}{' (latched)' if answer[1] else ''}"


@kernel
def _replay(program: Program, probes: FloatTable, answers: FloatTable, visits: Ints) -> None:
    for probe in range(len(probes)):
        if probes[probe, 0]:
            reset(program)
        answers[probe, 0] = step(program, probes[probe, 1:])
        answers[probe, 1] = not program.running
        if program.running:
            count_visits(program, visits)
