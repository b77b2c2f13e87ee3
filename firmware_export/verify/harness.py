"""Building a header for a target, and running both of its entry points on probes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...controller import InputError, Policy
from ..codegen import render
from ..targets import Chip, Target, attempt, cause_of, check_ram, link_if_it_fits, scratch_folder

# By entry point, the type of its signals and command; and of the latch, which pads the command.
ENTRIES = {"integer": ("<i2", "<u2"), "float": ("<f4", "<u4")}


class CrashError(Exception):
    """The header compiled, but did not run to the end."""


@dataclass(frozen=True)
class Answers:
    """What one entry point gave for each probe; and on a chip, what it took."""

    commands: np.ndarray
    latched: np.ndarray
    worst_cost: int | None = None  # with the call, in the chip's unit
    flash_bytes: int | None = None  # with reset, the latch, and the compiler's own routines
    ram_bytes: int | None = None  # the state, and the deepest stack


@dataclass(frozen=True)
class Run:
    answers: dict[str, Answers]  # by entry point
    state_bytes: int
    passed_self_test: bool


def run_probes(
    policy: Policy,
    target: Target,
    header: bytes,
    name: str,
    resets: np.ndarray,
    signals: dict[str, np.ndarray],
) -> Run:
    """`signals` has a row for each probe, by entry point. Raises InputError and CrashError."""
    with scratch_folder() as folder:
        image, flash = _build(policy, target, folder, header, name, len(resets))
        with (folder / "to_bench").open("wb") as bench:
            for entry, (number, _) in ENTRIES.items():
                _packed(resets, signals[entry], number).tofile(bench)
        done = attempt(target.runner(folder, image), folder)
        if done.returncode:
            raise CrashError(cause_of(done))
        results = np.fromfile(folder / "from_bench", _layout(len(resets)))
    if len(results) != 1:
        raise CrashError("it ended early")
    (result,) = results
    state_bytes = int(result["state_bytes"])
    answers = {}
    for entry in ENTRIES:
        part, costs = result[entry], []
        if isinstance(target, Chip):
            ram_bytes = state_bytes + int(part["stack_bytes"])
            check_ram(target, ram_bytes, int(part["spare_bytes"]))
            ticks = part["answers"]["ticks"].max(), part["idle_ticks"]
            worst, idle = (round(int(count) / target.ticks_per_unit) for count in ticks)
            costs = [worst - idle, flash[entry], ram_bytes]
        answers[entry] = Answers(part["answers"]["command"], part["answers"]["latched"], *costs)
    return Run(answers, state_bytes, bool(result["passed_self_test"]))


def _build(
    policy: Policy, target: Target, folder: Path, header: bytes, name: str, probe_count: int
) -> tuple[str, dict[str, int]]:
    """The image, and on a chip the flash that each entry point takes alone."""
    if f"{name}_step(".encode() not in header:
        raise InputError(f"it has no {name}_step; a header must keep the name of its export")
    context = {
        "name": name,
        "signal_count": len(policy.interface.signals),
        "probe_count": probe_count,
        "has_self_test": f"{name}_self_test(".encode() in header,
    }
    target.prepare(folder)
    (folder / "policy_under_test.h").write_bytes(header)
    for source in ("entries.c", "harness.c"):
        (folder / source).write_text(render(f"{source}.j2", **context))
    entries, flash = target.compile(folder, "entries.c"), {}
    if not isinstance(target, Chip):
        return target.link(folder, "harness.elf", ["harness.c", entries]), flash
    image = link_if_it_fits(policy, target, folder, "harness.elf", entries, "harness.c")
    for entry in ENTRIES:
        roots = f"-Wl,--entry={entry}_entry,-u,reset_entry,-u,latched_entry"
        alone = target.link(folder, f"{entry}.elf", [entries, "-nostartfiles", roots])
        flash[entry] = target.flash_used(folder, alone)
    return image, flash


def _packed(resets: np.ndarray, signals: np.ndarray, number: str) -> np.ndarray:
    """With an even number of signals, so that no target pads the record."""
    width = signals.shape[1]
    records = np.zeros(len(resets), [("resets", "<u4"), ("signals", number, (width + width % 2,))])
    records["resets"], records["signals"][:, :width] = resets, signals
    return records


def _layout(probe_count: int) -> np.dtype:
    """Of all that the harness writes."""
    summary = [(name, "<u4") for name in ("idle_ticks", "stack_bytes", "spare_bytes")]
    parts = []
    for entry, (number, flag) in ENTRIES.items():
        answer = [("command", number), ("latched", flag), ("ticks", "<u4")]
        parts.append((entry, [("answers", answer, (probe_count,)), *summary]))
    return np.dtype([*parts, ("state_bytes", "<u4"), ("passed_self_test", "<u4")])
