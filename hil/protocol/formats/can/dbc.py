"""Reading one message of a DBC file, whatever is wrong with the others.

cantools loads all of a file or nothing. So it is given only the statements that bear on the
message, each on its own line still.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

import cantools
from cantools.database import Message
from cantools.database.errors import UnsupportedDatabaseFormatError

from .....controller import InputError
from .....controller.support import unknown

MAX_CHARACTERS = 2**25
MAX_LINES, MAX_STATEMENTS, MAX_MESSAGE_CHARACTERS = 2**20, 2**19, 2**20
LISTED = 20  # names in an error; a DBC may have thousands
# A comment may hold lines that look like statements.
_COMMENT = re.compile(r'^[ \t]*+CM_[^"\\\n]*+\n?[ \t]*+"(?:\\"|[^"])*+"\s*+;', re.MULTILINE)
_STATEMENT_START = re.compile(
    r"(?:^|(?<=;))[ \t]*+(?=(?:VERSION|(?:NS|BS|BU|BO|CM|BA|EV|VAL|SIG|SG_MUL|SGTYPE|ENVVAR|CAT)"
    r"_[A-Z_]*+)(?!\w))",
    re.MULTILINE,
)
_MESSAGE = re.compile(r"BO_\s++(\S++)\s++(\w++)")
_LONG_NAME = re.compile(r'BA_\s++"SystemMessageLongSymbol"\s++BO_\s++(\d++)\s++"(\w++)"')
_ABOUT_A_MESSAGE = re.compile(r"(?:VAL_|SIG_VALTYPE_|SG_MUL_VAL_)\s++(\d++)")
_ATTRIBUTE = re.compile(
    r'BA_(?:DEF_(?:DEF_)?)?\s++(?:\w++\s++)?"(?:VFrameFormat|GenSigStartValue|System'
    r'(?:Signal|Message)LongSymbol)"(?:\s++(?:BO_|SG_)\s++(\d++))?'
)
# Windows tools write ° and ² as one byte, which is no UTF-8.
_LATIN_1 = {0xDC00 + byte: byte for byte in range(128, 256)}


class _Statement(NamedTuple):
    line: int
    text: str


class Dbc:
    """Raises InputError, naming the line wherever there is one to mend."""

    def __init__(self, path: Path) -> None:
        self._path = path
        text = _COMMENT.sub(lambda comment: "CM_ " + "\n" * comment[0].count("\n"), _read(path))
        self._statements, line = [], 1
        pieces = _STATEMENT_START.split(text, MAX_STATEMENTS)
        if len(pieces) > MAX_STATEMENTS:
            raise InputError(f"{path}: a DBC file holds at most {MAX_STATEMENTS:,} statements")
        for piece in pieces:
            self._statements.append(_Statement(line, piece))
            line += piece.count("\n")
        long_names = dict(_LONG_NAME.findall(text))
        self._headers: dict[str, list[tuple[str, _Statement]]] = {}
        for statement in self._statements:
            if header := _MESSAGE.match(statement.text):
                name = long_names.get(header[1], header[2])
                self._headers.setdefault(name, []).append((header[1], statement))
        if not self._headers:
            raise InputError(f"{path} is no DBC file: it has no line that begins with BO_")
        self._loaded: dict[str, Message] = {}

    def message(self, name: str) -> Message:
        if name not in self._headers:
            raise InputError(f"{self._path}: {unknown('message', name, self._headers, LISTED)}")
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> Message:
        (number, header), *twins = self._headers[name]
        if twins:
            raise self._fault(twins[0][1].line, f"{name} is defined on line {header.line} too")
        kept = [item for item in self._statements if item is header or _bears_on(item, number)]
        if sum(len(item.text) for item in kept) > MAX_MESSAGE_CHARACTERS:
            cause = f"a message, with its labels, has at most {MAX_MESSAGE_CHARACTERS:,} characters"
            raise self._fault(header.line, cause)
        text, line = "", 1
        for statement in kept:
            text += "\n" * (statement.line - line) + statement.text
            line = statement.line + statement.text.count("\n")
        text += "\nBS_:"  # cantools drops an unfinished last statement without a word
        try:
            database: Any = cantools.database.load_string(text, "dbc", strict=True)
        except UnsupportedDatabaseFormatError as failure:
            raise self._explain(failure.e_dbc, header, kept, text) from None
        return database.messages[0]

    def _explain(
        self, error: Any, header: _Statement, kept: list[_Statement], text: str
    ) -> InputError:
        if hasattr(error, "offset"):
            # At the end of a statement, the parser complains of whatever comes next.
            before, after = text[: error.offset], text[error.offset :]
            is_cut_short = _STATEMENT_START.match(after)
            line = (before.rstrip() if is_cut_short else before).count("\n") + 1
            return self._fault(line, "this is not valid DBC: " + text.split("\n")[line - 1].strip())
        cause = " ".join(str(error).split())
        if "more than 11 bits" in cause:
            cause += " If it is an extended ID, add 2147483648 to the number."
        named = (item for item in kept if " ".join(item.text.split()[:3]) in cause)
        return self._fault(next(named, header).line, cause)

    def _fault(self, line: int, cause: str) -> InputError:
        return InputError(f"{self._path}, line {line}: {cause:.300}")


def _bears_on(statement: _Statement, number: str) -> bool:
    if found := _ABOUT_A_MESSAGE.match(statement.text) or _ATTRIBUTE.match(statement.text):
        return found[1] in (number, None)
    return False


def _read(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="surrogateescape") as file:
            text = file.read(MAX_CHARACTERS + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path}: a DBC file holds at most {MAX_CHARACTERS:,} characters")
    if text.count("\n") > MAX_LINES:
        raise InputError(f"{path}: a DBC file holds at most {MAX_LINES:,} lines")
    if "\0" in text:
        raise InputError(f"{path} is UTF-16, or no text; save it as UTF-8 or Windows-1252")
    return text.translate(_LATIN_1).replace("\xa0", " ").rstrip("\x1a")
