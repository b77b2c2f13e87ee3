"""Finding and calling compilers and emulators."""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ..controller import InputError
from ..controller.files import StrPath

_TIMEOUT_S = 1200
_MAX_FILE_BYTES = 2**28


class MissingToolError(InputError):
    """The message names the tool, and how to install it."""


def require(programs: Mapping[str, str]) -> None:
    """`programs` gives the Debian packages for each. Raises MissingToolError."""
    if missing := [program for program in programs if not shutil.which(program)]:
        raise not_installed(" or ".join(missing), *(programs[program] for program in missing))


def not_installed(what: str, *packages: str) -> MissingToolError:
    command = f"sudo apt install {' '.join(dict.fromkeys(packages))}"
    return MissingToolError(f"cannot find {what}; on Debian or Ubuntu, run `{command}`")


def read_limited(path: StrPath, what: str) -> bytes:
    try:
        with Path(path).open("rb") as file:
            contents = file.read(_MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(contents) > _MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than any {what}, {_MAX_FILE_BYTES >> 20} MiB")
    return contents


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="rigloop-") as folder:
        yield Path(folder)


def attempt(command: Sequence[str], folder: Path) -> subprocess.CompletedProcess[str]:
    """Raises InputError only if the program cannot start, or never ends."""
    try:
        return subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_TIMEOUT_S,
        )
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} did not end within {_TIMEOUT_S} s") from None


def call(command: Sequence[str], folder: Path, failure: str) -> str:
    """Its output. Raises InputError, beginning with `failure`."""
    done = attempt(command, folder)
    if done.returncode:
        raise InputError(f"{failure}: {cause_of(done)}")
    return done.stdout


def cause_of(done: subprocess.CompletedProcess[str]) -> str:
    lines = done.stderr.strip().splitlines() or [f"exit status {done.returncode}"]
    telling = (line for line in lines if "error" in line.lower() or "undefined" in line)
    return next(telling, lines[-1])
