"""Reading the TOML that users write, and naming the slips that they make in it."""

import re
import tomllib
from itertools import islice
from pathlib import Path
from typing import Any

from .errors import InputError
from .files import StrPath

MAX_CHARACTERS = 2**20
MAX_DEPTH = 16
MAX_VALUES = 100_000
MAX_DOTTED_KEYS = 1000  # tomlkit's time grows with the square of their number
_MAX_WORD_CHARACTERS = 1000  # of a bare key or a number; Python cannot print a much longer integer
_TOO_DEEP = f"its keys, lists or tables are nested too deeply; the limit is {MAX_DEPTH} levels"
# A closing quote is optional, so that no text is scanned twice.
_PART = re.compile(r"""[\w-]+|"(?:[^"\\\n]+|\\.)*"?|'[^'\n]*'?""")
_TOKEN = re.compile(
    r"#.*"
    r'|"""(?:[^"\\]+|\\(?s:.)|"(?!""))*"{0,5}'
    r"|'''(?:[^']+|'(?!''))*'{0,5}"
    r"|(?P<header>^[ \t]*+\[\[?[ \t]*+(?!\"{3}|'{3}))?"
    rf"(?P<parts>(?:{_PART.pattern})(?:[ \t]*+\.[ \t]*+(?:{_PART.pattern})){{0,{MAX_DEPTH}}})"
    r"(?P<is_key>[ \t]*+(?(header)\]\]?[ \t\r]*+(?=#|$)|=))?",
    re.MULTILINE,
)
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
    data = load_toml(text)
    if isinstance(version := data.get("version"), int) and version > newest_version:
        raise InputError(
            f"it has version {version}; this rigloop reads up to {newest_version}, so upgrade"
        )
    return data


def load_toml(text: str) -> dict[str, Any]:
    """`tomllib.loads`, within the limits on a file's structure. Raises InputError."""
    _check_keys(text)
    try:
        data = tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"not valid TOML: {error}{_likely_cause(text, str(error))}") from None
    except RecursionError:
        raise InputError(_TOO_DEEP) from None
    _check_values(data)
    return data


def _check_keys(text: str) -> None:
    """Before parsing, since tomllib's time and memory grow with the square of a key's length."""
    dotted_keys = 0
    for token in _TOKEN.finditer(text):
        parts = _PART.findall(token["parts"] or "")
        dotted_keys += bool(token["is_key"]) and len(parts) > 1
        if len(parts) > MAX_DEPTH:
            cause = _TOO_DEEP
        elif dotted_keys > MAX_DOTTED_KEYS:
            cause = f"a file holds at most {MAX_DOTTED_KEYS:,} dotted keys, those of headers too"
        elif any(len(part) > _MAX_WORD_CHARACTERS and part[0] not in "'\"" for part in parts):
            cause = f"a key or a number has at most {_MAX_WORD_CHARACTERS:,} characters"
        else:
            continue
        line = text.count("\n", 0, token.start()) + 1
        raise InputError(f"line {line}: {cause}")


def _check_values(data: dict[str, Any]) -> None:
    level, count = [*data.values()], 0
    for _ in range(MAX_DEPTH):
        if (count := count + len(level)) > MAX_VALUES:
            raise InputError(f"a file holds at most {MAX_VALUES:,} values")
        nested = (item for item in level if isinstance(item, dict | list))
        level = [x for item in nested for x in (item.values() if isinstance(item, dict) else item)]
    if level:
        raise InputError(_TOO_DEEP)


def _likely_cause(text: str, complaint: str) -> str:
    """The line that the parser names, and a common slip that it shows."""
    if not (index := re.search(r"at line (\d+)", complaint)):
        return ""
    line = text.split("\n")[int(index[1]) - 1][:200].strip(" \t\r")
    slips = (hint for slip, hint in _SLIPS.items() if re.search(slip, line.partition("#")[0]))
    return ": ".join(["", f"{line!r:.80}", *islice(slips, 1)])
