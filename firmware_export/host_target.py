"""Compiling a header with this machine's C compiler, and running it on probes."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from ..controller import InputError
from .c_text import render

_TIMEOUT_S = 600


def find_compiler() -> list[str]:
    """$CC, or else the first usual name on the path. Raises InputError."""
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if shutil.which(command[0]):
            return command
    raise InputError(
        f"no C compiler found{f' at CC={chosen[0]}' if chosen else ''}; install one with "
        "`sudo apt install gcc` (on macOS, `xcode-select --install`), or name it in CC"
    )


def run_on_host(header: bytes, name: str, probes: np.ndarray) -> np.ndarray:
    """For each probe, the command and whether the limit has latched, as float32."""
    harness = render("host_harness.c.j2", name=name, signal_count=probes.shape[1] - 1)
    with tempfile.TemporaryDirectory(prefix="rigloop-") as directory:
        folder = Path(directory)
        (folder / "policy_under_test.h").write_bytes(header)
        (folder / "harness.c").write_text(harness)
        probes.tofile(folder / "probes")
        program = folder / "harness.exe"
        build = [*find_compiler(), "-std=c99", "-O2", str(folder / "harness.c"), "-o", str(program)]
        _call(build, "the header does not compile")
        _call([str(program), str(folder / "probes"), str(folder / "answers")], "the header crashed")
        return np.fromfile(folder / "answers", np.float32).reshape(-1, 2)


def _call(command: list[str], failure: str) -> None:
    try:
        done = subprocess.run(
            command, capture_output=True, text=True, errors="replace", timeout=_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"cannot run {command[0]}: {error}") from None
    if done.returncode:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        cause = errors[0] if errors else done.stderr.strip() or f"exit status {done.returncode}"
        raise InputError(f"{failure}: {cause}")
