"""Finding and calling compilers and emulators."""

import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ...controller import InputError
from ...controller.support import StrPath
from ...sim.engine import signals_deferred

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
    with ExitStack() as stack:
        with signals_deferred():
            folder = tempfile.TemporaryDirectory(prefix="rigloop-")
            stack.callback(signals_deferred()(folder.cleanup))
        yield Path(folder.name)


def attempt(command: Sequence[str], folder: Path) -> subprocess.CompletedProcess[str]:
    """Raises InputError only if the program cannot start, or never ends.

    However this ends, the program has ended too, and its temporary files are in `folder`.
    """
    try:
        with ExitStack() as stack:
            with signals_deferred():  # an interrupt within Popen would lose the process
                process = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=os.environ | {"TMPDIR": str(folder)},
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    text=True,
                    errors="replace",
                    process_group=0,
                )
                stack.callback(_end, process)
            output = process.communicate(timeout=_TIMEOUT_S)
            return subprocess.CompletedProcess(command, process.returncode, *output)
    except OSError as error:
        raise InputError(f"cannot run {command[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{command[0]} did not end within {_TIMEOUT_S} s") from None


@signals_deferred()
def _end(process: "subprocess.Popen[str]") -> None:
    """With its process group, since a compiler's driver leaves the work to its children."""
    with process:
        if process.poll() is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL) if os.name == "posix" else process.kill()
            process.wait()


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
