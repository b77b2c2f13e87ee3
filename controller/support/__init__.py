"""What any program needs: errors, files, the schema, and finding modules by name."""

from .archive import pack, unpack
from .discovery import find_module, module_names
from .errors import InputError, unknown, within
from .files import (
    StrPath,
    check_new,
    check_replaceable,
    check_writable,
    digest_of,
    write_atomically,
)
from .schema import (
    Count,
    Flag,
    Fraction,
    Interval,
    Items,
    Model,
    Name,
    NonNegative,
    Number,
    Pair,
    Positive,
    Rising,
    Seconds,
    Whole,
    ordered,
)
from .toml_files import MAX_DEPTH, load_toml, parse_toml, read_text

__all__ = [
    "MAX_DEPTH",
    "Count",
    "Flag",
    "Fraction",
    "InputError",
    "Interval",
    "Items",
    "Model",
    "Name",
    "NonNegative",
    "Number",
    "Pair",
    "Positive",
    "Rising",
    "Seconds",
    "StrPath",
    "Whole",
    "check_new",
    "check_replaceable",
    "check_writable",
    "digest_of",
    "find_module",
    "load_toml",
    "module_names",
    "ordered",
    "pack",
    "parse_toml",
    "read_text",
    "unknown",
    "unpack",
    "within",
    "write_atomically",
]
