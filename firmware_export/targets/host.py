"""This machine, with its own C compiler and the sanitizers."""

import os
import shlex
import shutil
from functools import cache
from pathlib import Path

from ...controller import InputError
from ._target import Target
from ._tools import MissingToolError, attempt, scratch_folder

# `undefined` alone misses a float that does not fit its cast. In a position-independent program,
# the address sanitizer of GCC 12 crashes at random on newer kernels.
_SANITIZERS = (
    "-fsanitize=address,undefined,float-cast-overflow",
    "-fno-sanitize-recover=all",
    "-no-pie",
)


class Host(Target):
    name = "host"
    board = "board_host.h.j2"

    def check_tools(self) -> None:
        find_compiler()

    @property
    def is_sanitized(self) -> bool:
        """Some compilers, such as MinGW's, come without the sanitizers."""
        return _can_sanitize(*find_compiler())

    def compiler(self) -> list[str]:
        return [*find_compiler(), "-std=c99", "-O2", *(_SANITIZERS if self.is_sanitized else ())]

    def runner(self, folder: Path, image: str) -> list[str]:
        return [str(folder / image)]


def find_compiler() -> list[str]:
    """$CC, or else the first usual name on the path. Raises InputError and MissingToolError."""
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise InputError(f"cannot read CC={os.environ['CC']}: {str(error).lower()}") from None
    for program, *flags in [chosen] if chosen else [["cc"], ["gcc"], ["clang"]]:
        if found := shutil.which(program):
            return [str(Path(found).absolute()), *flags]
    raise MissingToolError(
        f"no C compiler found{f' at CC={chosen[0]}' if chosen else ''}; install one with "
        "`sudo apt install gcc` (on macOS, `xcode-select --install`), or name it in CC"
    )


@cache
def _can_sanitize(*compiler: str) -> bool:
    with scratch_folder() as folder:
        HOST.prepare(folder)
        (folder / "idle.c").write_text('#include "board.h"\nint main(void) { return 0; }\n')
        build = [*compiler, *_SANITIZERS, "idle.c", "-o", "idle.elf"]
        steps = build, HOST.runner(folder, "idle.elf")
        return all(attempt(step, folder).returncode == 0 for step in steps)


TARGET = HOST = Host()
