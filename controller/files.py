"""Reading users' TOML, and writing a file so that it is either whole or as it was."""

import os
import re
import secrets
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

from .errors import InputError

StrPath = str | os.PathLike[str]
MAX_CHARACTERS = 2**20
_SLIPS = {
    "[\u00a0\u2000-\u200b\u202f\u3000\ufeff]": "it has an invisible or no-break space; retype it",
    "[\u2018\u2019\u201c-\u201e]": 'quotes must be straight, as in "text"',
    "[\u2013\u2212]": "a minus sign must be a plain -",
    "^```": "remove the ``` lines",
    r"=\s*-?\d+,\d": "write decimals with a point",
    r"=\s*-?(\.\d|\d+\.(?!\d))": "a point needs a digit on each side, as in 0.5",
    r'"[^"]*\\': "write a path with /, or between 'single quotes'",
    r"=\s*-?[\d.]+\s*[a-df-zA-Z%]": "a number takes no unit",
    r";\s*$": "a line ends without a semicolon",
}


def read_text(path: StrPath, what: str) -> str:
    """Just enough of a longer file that `parse_toml` refuses it. Raises InputError."""
    try:
        with Path(path).open(encoding="utf-8-sig") as file:
            return file.read(MAX_CHARACTERS + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; if it is a {what}, save it as UTF-8") from None


def parse_toml(text: str, what: str, newest_version: int) -> dict[str, Any]:
    """Raises InputError, also for a `version` that this release does not know."""
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"a {what} file holds at most {MAX_CHARACTERS:,} characters")
    try:
        data = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}{_likely_cause(text, str(error))}") from None
    except RecursionError:
        raise InputError("its lists or tables are nested too deeply") from None
    if isinstance(version := data.get("version"), int) and version > newest_version:
        raise InputError(
            f"it has version {version}; this rigloop reads up to {newest_version}, so upgrade"
        )
    return data


def _likely_cause(text: str, complaint: str) -> str:
    """The line that the parser names, and a common slip that it shows."""
    if not (place := re.search(r"at line (\d+)", complaint)):
        return ""
    line = text.split("\n")[int(place[1]) - 1][:200].strip(" \t\r")
    slips = (hint for slip, hint in _SLIPS.items() if re.search(slip, line.partition("#")[0]))
    return ": ".join(["", f"{line!r:.80}", *islice(slips, 1)])


def check_writable(path: StrPath) -> None:
    """Raise now the InputError that `write_atomically` would raise after the long work."""
    with _draft_of(path) as (draft, _):
        draft.touch(exist_ok=False)


def check_new(path: StrPath) -> None:
    """As `check_writable`, for a file that must replace none."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already; choose another name, or delete it first")
    check_writable(path)


def write_atomically(path: StrPath, contents: bytes) -> None:
    """Replace `path` in one step. Raises InputError, and leaves it alone, if that fails."""
    with _draft_of(path) as (draft, target):
        with draft.open("xb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)


@contextmanager
def _draft_of(path: StrPath) -> Iterator[tuple[Path, Path]]:
    """A free name beside the file that `path` leads to, and that file."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".rigloop-{secrets.token_hex(6)}.tmp"
    try:
        if target.exists() and not target.is_file():
            raise InputError(f"cannot write {path}: it is a folder or a device, not a file")
        if target.exists() and not os.access(target, os.W_OK):
            raise InputError(f"cannot write {path}: it is read-only")
        if not target.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {target.parent}")
        try:
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
