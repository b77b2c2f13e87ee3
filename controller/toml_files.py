"""Reading the TOML that users write, and naming the slips that they make in it."""

import re
import tomllib
from itertools import islice
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import StrPath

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
