"""Building a header for a target, and running both of its entry points on probes."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...controller import InputError, Policy
from ...hil.runtime import on_the_wire
from ..codegen import render
from ..targets import Chip, Target, attempt, cause_of, check_ram, link_if_it_fits, scratch_folder
from .probes import Probes, Start

ENTRIES = {"integer": "<i2", "float": "<f4"}  # the type of each one's signals and commands


class CrashError(Exception):
    """The header compiled, but did not run to the end."""


@dataclass(frozen=True)
class Answers:
    """What one entry point gave for each probe; and on a chip, what it took."""

    commands: np.ndarray  # with a column for each
    latched: np.ndarray
    ready: np.ndarray  # only floats are judged
    worst_cost: int | None = None  # with the call, in the chip's unit
    flash_bytes: int | None = None  # with reset, the latch, and the compiler's own routines
    ram_bytes: int | None = None  # the state, and the deepest stack


@dataclass(frozen=True)
class HarnessResult:
    answers: dict[str, Answers]  # by entry point
    state_bytes: int
    passed_self_test: bool


def run_probes(
    policy: Policy,
    target: Target,
    header: bytes,
    name: str,
    probes: Probes,
    signals: dict[str, np.ndarray],
) -> HarnessResult:
    """`signals` has a row for each probe, by entry point. Raises InputError and CrashError."""
    probe_count, command_count = probes.present.shape
    with scratch_folder() as folder:
        image, flash = _build(policy, target, folder, header, name, probe_count)
        with (folder / "to_bench").open("wb") as bench:
            for entry, number in ENTRIES.items():
                _packed(probes, signals[entry], number).tofile(bench)
        done = attempt(target.runner(folder, image), folder)
        if done.returncode:
            raise CrashError(cause_of(done))
        results = np.fromfile(folder / "from_bench", _layout(probe_count, command_count))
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
        commands, flags = part["answers"]["commands"][:, :command_count], part["answers"]["flags"]
        answers[entry] = Answers(commands, flags[:, 0], flags[:, 1], *costs)
    return HarnessResult(answers, state_bytes, bool(result["passed_self_test"]))


def has_take_over(header: bytes, name: str) -> bool:
    """The first exports had none."""
    return f"{name}_reset_to(".encode() in header


def _build(
    policy: Policy, target: Target, folder: Path, header: bytes, name: str, probe_count: int
) -> tuple[str, dict[str, int]]:
    """The image, and on a chip the flash that each entry point takes alone."""
    if f"{name}_step(".encode() not in header:
        raise InputError(f"it has no {name}_step; a header must keep the name of its export")
    watched = on_the_wire(policy).signals[len(policy.interface.signals) :]
    context = {
        "name": name,
        "signal_count": len(policy.interface.observed),
        "command_count": len(policy.interface.commands),
        "watched": [sum(signal.ready_window) / 2 for signal in watched],
        "Start": Start,
        "has_take_over": has_take_over(header, name),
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


def _packed(probes: Probes, signals: np.ndarray, number: str) -> np.ndarray:
    """With an even number of signals, so that no target pads the record."""
    width = signals.shape[1]
    fields = [("start", "<u4"), ("signals", number, (width + width % 2,))]
    records = np.zeros(len(signals), [*fields, ("present", "<f4", probes.present.shape[1:])])
    records["start"], records["present"] = probes.starts, probes.present
    records["signals"][:, :width] = signals
    return records


def _layout(probe_count: int, command_count: int) -> np.dtype:
    """Of all that the harness writes."""
    summary = [(name, "<u4") for name in ("idle_ticks", "stack_bytes", "spare_bytes")]
    parts = []
    for entry, number in ENTRIES.items():
        commands = "commands", number, (command_count + command_count % 2,)
        answer = [commands, ("flags", "<u2", (2,)), ("ticks", "<u4")]
        parts.append((entry, [("answers", answer, (probe_count,)), *summary]))
    return np.dtype([*parts, ("state_bytes", "<u4"), ("passed_self_test", "<u4")])
