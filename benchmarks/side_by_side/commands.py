"""Whole commands: how they are timed, and their start-up."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .table import HERE, Row, lasting, within

RIGLOOP = Path(sys.executable).with_name("rigloop")
TRIVIAL = "import numba\n\n@numba.njit(cache=True)\ndef add(a, b):\n    return a + b\n\nadd(1, 2)\n"


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    memory_mib: float


def timed(*words, cwd, cache=None, program=RIGLOOP, cores=0, status=0, environment=None):
    """A small process starts it, since a child's peak memory counts that of its parent."""
    environment = (environment or os.environ) | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    command = [sys.executable, "-S", HERE / "launcher.py", *map(str, (cores, program, *words))]
    ending, *usage = json.loads(subprocess.check_output(command, cwd=cwd, env=environment))
    assert ending == status, words
    return Usage(*usage)


def in_turn(ours, theirs, repeats):
    """The median wall time of each."""
    pairs = [(ours(number).wall_s, theirs(number).wall_s) for number in range(repeats)]
    return map(median, zip(*pairs, strict=True))


def rows(bench):
    folder = bench.new_folder()

    def python(*words, **options):
        return timed(*words, cwd=folder, program=sys.executable, **options)

    ours_s, bare_s = in_turn(lambda _: timed("--help", cwd=folder), lambda _: python("-c", ""), 11)
    result = f"{lasting(ours_s - bare_s)} longer", "At most 250 ms", ours_s - bare_s <= 0.25
    yield Row("`rigloop --help`", lasting(ours_s), f"Bare Python: {lasting(bare_s)}", *result)

    (folder / "trivial.py").write_text(TRIVIAL)
    ours_s, theirs_s = in_turn(
        lambda number: timed("demo", cwd=folder, cache=folder / f"cache{number}"),
        lambda number: python("trivial.py", cache=folder / f"cache{number}"),
        3,
    )
    yield within("A cold `rigloop demo`", ours_s, "A trivial Numba program, cold", theirs_s, 20)
    ours_s, theirs_s = in_turn(
        lambda _: timed("train", "pendulum", cwd=folder, cache=folder / "cache0"),
        lambda _: python("trivial.py", cache=folder / "cache0"),
        9,
    )
    yield within("A warm `train pendulum`", ours_s, "The same, cached", theirs_s, 2)
