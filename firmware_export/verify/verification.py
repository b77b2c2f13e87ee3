"""Proving that a header decides as its policy does, and measuring what it takes on a chip."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import Policy
from ...controller.support import StrPath, within
from ..codegen import c_name, header_text
from ..targets import Chip, Host, Target, check_flash, find_target, read_limited
from .harness import Answers, CrashError, HarnessResult, has_take_over, run_probes
from .probes import USUAL_PROBES, make_probes
from .reference import Reference, expect


@dataclass(frozen=True, kw_only=True)
class Verification:
    """Sizes and costs are None on the host. Without `float_`, they are of the integer step."""

    target: str
    probes: int
    mismatches: int  # after a crash, every probe; a failed self-test is one
    cells: int  # in all tables
    cells_exercised: int
    first_mismatch: str = ""
    sanitized: bool = False
    state_bytes: int | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None  # the state, and the deepest stack
    cycles: int | None = None  # of the worst step; a chip has these or else instructions
    instructions: int | None = None
    float_flash_bytes: int | None = None
    float_ram_bytes: int | None = None
    float_cycles: int | None = None
    float_instructions: int | None = None
    period_share: float | None = None  # that the worst step takes, where cycles are known
    float_period_share: float | None = None

    @property
    def coverage(self) -> float:
        return self.cells_exercised / self.cells if self.cells else 1.0

    @property
    def ok(self) -> bool:
        """No mismatch, and steps that the chip can finish within the period."""
        fractions = self.period_share, self.float_period_share
        return self.mismatches == 0 and all((fraction or 0) <= 1 for fraction in fractions)


def verify(
    policy: Policy,
    target: str = "host",
    header: StrPath | None = None,
    *,
    probes: int = USUAL_PROBES,
) -> Verification:
    """Compile the policy's header, or the given file, and compare every answer bit for bit.

    There are at least `probes` probes, and each goes to both entry points. Raises InputError if a
    tool is missing, the file does not compile, or the policy does not fit the chip.
    """
    machine = find_target(target)
    machine.check_tools()
    if isinstance(machine, Chip):
        check_flash(policy, machine)
    name = c_name(header) if header else "policy"
    source = read_limited(header, "header") if header else header_text(policy, name).encode()
    rows = make_probes(policy, probes, has_take_over(source, name))
    reference = expect(policy, rows)
    try:
        with within(header) if header else nullcontext():
            run = run_probes(policy, machine, source, name, rows, reference.signals)
    except CrashError as crash:
        mismatches, first, costs = len(rows.starts), f"the C crashed: {crash}", {}
    else:
        mismatches, first = _compare(run, reference)
        costs = dict(_costs(run, machine, policy.interface.period_s))
    return Verification(
        target=target,
        probes=len(rows.starts),
        mismatches=mismatches,
        cells=policy.row_count,
        cells_exercised=reference.cells_exercised,
        first_mismatch=first,
        sanitized=isinstance(machine, Host) and machine.is_sanitized,
        **costs,
    )


def _compare(run: HarnessResult, reference: Reference) -> tuple[int, str]:
    """How many probes differ at either entry point, and the first in words."""
    differs = {
        entry: (_bits(answers) != _bits(reference.answers[entry])).any(axis=1)
        for entry, answers in run.answers.items()
    }
    wrong = np.flatnonzero(differs["float"] | differs["integer"])
    if not len(wrong):
        return (0, "") if run.passed_self_test else (1, "the header fails its own self-test")
    row = wrong[0]
    entry = "float" if differs["float"][row] else "integer"
    signals = ", ".join(f"{value:.9g}" for value in reference.signals[entry][row])
    in_python, in_c = _say(reference.answers[entry], row), _say(run.answers[entry], row)
    where = "at" if entry == "float" else "at the counts"
    return len(wrong), f"{where} ({signals}) Python gives {in_python} and C gives {in_c}"


def _bits(answers: Answers) -> np.ndarray:
    commands = answers.commands.view(f"u{answers.commands.itemsize}")
    return np.column_stack([commands, answers.latched, answers.ready])


def _say(answers: Answers, row: int) -> str:
    commands = ", ".join(f"{command:.7g}" for command in answers.commands[row])
    return (
        commands + " (latched)" * bool(answers.latched[row]) + " (ready)" * bool(answers.ready[row])
    )


def _costs(run: HarnessResult, target: Target, period_s: float) -> Iterator[tuple[str, Any]]:
    if isinstance(target, Chip):
        yield "state_bytes", run.state_bytes
        for prefix, answers in (("", run.answers["integer"]), ("float_", run.answers["float"])):
            yield f"{prefix}flash_bytes", answers.flash_bytes
            yield f"{prefix}ram_bytes", answers.ram_bytes
            yield f"{prefix}{target.cost_unit}", answers.worst_cost
            if target.cycles_per_s and answers.worst_cost:
                yield f"{prefix}period_share", answers.worst_cost / target.cycles_per_s / period_s
