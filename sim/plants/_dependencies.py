"""Which of a user's files a plant is made from, to notice an edit and to send them."""

import os
import sys
import traceback
from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import Any

_is_noting = ContextVar("is_noting", default=False)
# By the file whose code read them. They are kept, since a module is imported only once.
_reads: defaultdict[str, set[Path]] = defaultdict(set)


def modules_in(folder: Path) -> dict[str, ModuleType]:
    """Those that were imported from this very folder, and not from a venv within it."""

    def lies_here(name: str, module: object) -> bool:
        file = isinstance(module, ModuleType) and vars(module).get("__file__")
        home = f"{folder}{os.sep}{name.partition('.')[0]}"
        return isinstance(file, str) and (file == f"{home}.py" or file.startswith(home + os.sep))

    return {name: module for name, module in [*sys.modules.items()] if lies_here(name, module)}


@contextmanager
def noting_reads() -> Iterator[None]:
    """Of this thread, through Python's `open`. What a C library opens by itself is not seen."""
    _add_the_hook()
    token = _is_noting.set(True)
    try:
        yield
    finally:
        _is_noting.reset(token)


def data_read_by(code: Collection[Path]) -> list[Path]:
    """The files that this code has read while reads were noted."""
    read = {path for file in code for path in _reads[str(file)]} - set(code)
    files = (path for path in read if os.access(path, os.R_OK) and path.is_file())
    return sorted(path for path in files if path.parent.name != "__pycache__")


def forget_reads(code: Collection[Path]) -> None:
    """For code that is run anew at each load, and may then read other files."""
    for file in code:
        _reads.pop(str(file), None)


@cache
def _add_the_hook() -> None:
    sys.addaudithook(_note)


def _note(event: str, arguments: tuple[Any, ...]) -> None:
    if event != "open" or not _is_noting.get():
        return
    file, _, flags = arguments
    if not (isinstance(file, int) or flags & (os.O_WRONLY | os.O_RDWR)):
        path = Path(os.path.abspath(os.fsdecode(file)))  # noqa: PTH100 (a link may be re-aimed)
        callers = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
        # What a library reads as it is imported is none of its importer's data.
        for caller in takewhile(lambda name: not name.startswith("<frozen importlib"), callers):
            _reads[caller].add(path)
