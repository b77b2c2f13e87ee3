"""Exporting a policy as one self-contained C header."""

import re
from pathlib import Path

from ..controller import InputError, Policy
from ..controller.files import StrPath, check_writable, write_atomically
from ..controller.program import InputKind, Program, quantise
from .c_text import render
from .lookups import Lookups

_MARK = b"exported by rigloop"  # in the first line of every header


def export(policy: Policy, path: StrPath) -> str:
    """Write the header, whole or not at all, and return the prefix of its C names."""
    name = c_name(path)
    check_writable(path)
    if Path(path).exists() and Path(path).stat().st_size:
        with Path(path).open("rb") as existing:
            if _MARK not in existing.readline(1000):
                raise InputError(
                    f"{path} was not written by rigloop; choose another name, or delete it"
                )
    write_atomically(path, header_text(policy, name).encode())
    return name


def c_name(path: StrPath) -> str:
    """`balance` for balance.h, and `my_rig` for my-rig.h. Raises InputError."""
    path = Path(path)
    if path.suffix not in (".h", ".hpp"):
        raise InputError(f"{path} is no name for a header: end it in .h")
    name = re.sub(r"[-. ]", "_", path.stem)
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(
            f"the name of {path} becomes the prefix of its C functions, so it must start with a "
            "letter and hold only ASCII letters, digits, _ and -"
        )
    return name


def header_text(policy: Policy, name: str) -> str:
    """The same policy and name always give the same text."""
    program, lookups = policy.program(), Lookups(name)
    signals, columns = program.signals, policy.head.columns
    used = _used_places(program)
    inputs = [item for item in enumerate(program.inputs, len(signals)) if item[0] in used]
    kinds = {derived.kind for _, derived in inputs}
    if len(program.levels):
        lookups.helpers.add("reached")
    looked_up = {
        "tables": [lookups.table(table, columns) for table in program.tables],
        "choices": lookups.array("choices", program.choices) if columns > 1 else "",
        "curve": lookups.curve(program.curve, "value"),
        "ceiling": lookups.curve(program.ceiling, f"n{program.ceiling.axis.source}"),
        "levels": lookups.array("levels", program.levels) if len(program.levels) else "",
        "unpaid": lookups.array("unpaid", program.unpaid) if len(program.unpaid) else "",
    }
    command = policy.interface.command
    return render(
        "policy.h.j2",
        name=name,
        origin=policy.origin,
        fingerprint=policy.fingerprint,
        interface=policy.interface,
        command=command,
        program=program,
        signals=signals,
        allowed_counts=[
            (quantise(signal, signal.lowest_allowed), quantise(signal, signal.highest_allowed))
            for signal in signals
        ],
        inputs=inputs,
        InputKind=InputKind,
        used=sorted(used),
        columns=columns,
        keeps_command=program.increment or command.slew_per_s or InputKind.LAST_COMMAND in kinds,
        keeps_steps=kinds & {InputKind.RATE, InputKind.PREVIOUS, InputKind.STEP_COUNT},
        arrays=lookups.arrays,
        helpers=lookups.helpers,
        **looked_up,
    )


def _used_places(program: Program) -> set[int]:
    """The signals and inputs that a decision depends on."""
    used = {axis.source for table in program.tables for axis in table.axes}
    if len(program.ceiling.values) or len(program.unpaid):
        used.add(program.ceiling.axis.source)
    for place, derived in reversed([*enumerate(program.inputs, len(program.signals))]):
        if place in used and derived.kind in (InputKind.RATE, InputKind.PREVIOUS, InputKind.SUM):
            used.add(derived.source)
        if place in used and derived.kind == InputKind.DIFFERENCE:
            used |= {derived.source, derived.subtrahend}
    return used
