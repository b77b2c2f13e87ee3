"""Proving that a header decides as its policy does, and measuring what it takes on a chip."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...controller import Policy
from ...controller.support import StrPath, within
from ..codegen import FilterInC, c_name, header_text
from ..targets import Chip, Host, Target, check_flash, find_target, read_limited
from .filter_check import differences, make_readings
from .filter_harness import FilterRun, has_filter, run_filter
from .harness import Answers, CrashError, HarnessResult, has_take_over, run_probes
from .probes import USUAL_PROBES, make_probes
from .reference import Reference, expect

_PROBES_PER_FILTER_STEP = 100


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
    # Of a scheduler's Kalman filter, with the policy. An episode that differs is one mismatch.
    filter_steps: int | None = None
    filter_rounding: str | None = None  # the first large difference that its conditioning explains
    filter_flash_bytes: int | None = None
    filter_ram_bytes: int | None = None
    filter_cycles: int | None = None
    filter_instructions: int | None = None
    filter_period_share: float | None = None

    @property
    def coverage(self) -> float:
        return self.cells_exercised / self.cells if self.cells else 1.0

    @property
    def ok(self) -> bool:
        """No mismatch, and steps that the chip can finish within the period."""
        fractions = self.period_share, self.float_period_share, self.filter_period_share
        return self.mismatches == 0 and all((fraction or 0) <= 1 for fraction in fractions)


def verify(
    policy: Policy,
    target: str = "host",
    header: StrPath | None = None,
    *,
    probes: int = USUAL_PROBES,
) -> Verification:
    """Compile the policy's header, or the given file, and compare every answer bit for bit.

    There are at least `probes` probes, and each goes to both entry points. A Kalman filter in the
    header is compared with the simulation's, to a tolerance. Raises InputError if a tool is
    missing, the file does not compile, or the policy does not fit the chip.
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
            wrong, of_filter = _check_filter(policy, machine, source, name, probes)
    except CrashError as crash:
        mismatches, first, costs = len(rows.starts), f"the C crashed: {crash}", {}
    else:
        mismatches, first = _compare(run, reference)
        mismatches, first = mismatches + len(wrong), first or next(iter(wrong), "")
        costs = dict(_costs(run, machine, policy.interface.period_s)) | of_filter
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


def _check_filter(
    policy: Policy, target: Target, source: bytes, name: str, probes: int
) -> tuple[list[str], dict[str, Any]]:
    """Its mismatches in words, and its fields of a Verification."""
    kalman = FilterInC.of(policy)
    if not kalman or kalman.why_left_out or not has_filter(source, name):
        return [], {}
    readings = make_readings(kalman, probes // _PROBES_PER_FILTER_STEP)
    run = run_filter(kalman, target, source, name, readings)
    wrong, rounded = differences(policy, kalman, readings, run.steps)
    fields = {"filter_steps": run.steps.size, "filter_rounding": next(iter(rounded), None)}
    if isinstance(target, Chip):
        fields |= _costs_of("filter_", run, target, policy.interface.period_s)
    return wrong, fields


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
            yield from _costs_of(prefix, answers, target, period_s)


def _costs_of(
    prefix: str, measured: Answers | FilterRun, chip: Chip, period_s: float
) -> Iterator[tuple[str, Any]]:
    yield f"{prefix}flash_bytes", measured.flash_bytes
    yield f"{prefix}ram_bytes", measured.ram_bytes
    yield f"{prefix}{chip.cost_unit}", measured.worst_cost
    if chip.cycles_per_s and measured.worst_cost:
        yield f"{prefix}period_share", measured.worst_cost / chip.cycles_per_s / period_s
