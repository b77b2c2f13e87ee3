"""The commands that work with C: export and verify."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from .options import Json, PolicyFile, refuse_to_overwrite
from .output import command_line, counted, live_line, show

if TYPE_CHECKING:
    from ..firmware_export import Verification


def export(
    policy_file: PolicyFile,
    output: Annotated[
        Path, Option("--output", "-o", metavar="NAME.h", help="NAME begins each name in the C.")
    ],
    as_json: Json = False,
) -> bool:
    """Write a policy as one self-contained C header."""
    from .. import firmware_export
    from ..controller import Policy

    policy = Policy.load(policy_file)
    refuse_to_overwrite(output, policy_file)
    name = firmware_export.export(policy, output)
    check = command_line("verify", policy_file, "--header", output)
    text = f"Wrote {output}, with {name}_reset and {name}_step. To check it: {check}"
    show(text, as_json, {"header": str(output), "name": name, "fingerprint": policy.fingerprint})
    return True


def verify(
    policy_file: PolicyFile,
    target: Annotated[str, Option(metavar="host", help="Where the C runs.")] = "host",
    header: Annotated[
        Path | None, Option(metavar="NAME.h", help="Check this file, not a fresh export.")
    ] = None,
    as_json: Json = False,
) -> bool:
    """Compile a policy's header, and compare its decisions with Python's."""
    from .. import firmware_export
    from ..controller import Policy

    policy = Policy.load(policy_file)
    with live_line(lambda: "Compiling and comparing."):
        result = firmware_export.verify(policy, target, header)
    show(describe_verification(result), as_json, asdict(result) | {"coverage": result.coverage})
    return result.mismatches == 0


def describe_verification(result: "Verification") -> str:
    # Rounded down, so that 100 % means all.
    percent = 1000 * result.cells_exercised // result.cells / 10
    text = (
        f"{counted(result.mismatches, 'mismatch')} between Python and C in "
        f"{counted(result.probes, 'probe')}, which exercised {percent:g} % of "
        f"{counted(result.cells, 'table cell')}."
    )
    return f"{text}\nThe first: {result.first_mismatch}." if result.mismatches else text


COMMANDS = {"export": export, "verify": verify}
