"""Whole commands: their start-up, and their use of two cores."""

import json
import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from typing import NamedTuple

from .table import HERE, Row, faster, lasting, within

RIGLOOP = Path(sys.executable).with_name("rigloop")
TRIVIAL = "import numba\n\n@numba.njit(cache=True)\ndef add(a, b):\n    return a + b\n\nadd(1, 2)\n"


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    memory_mib: float


def timed(*words, cwd, cache=None, program=RIGLOOP, cores=0, status=0):
    """A small process starts it, since a child's peak memory counts that of its parent."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})
    command = [sys.executable, "-S", HERE / "launcher.py", *map(str, (cores, program, *words))]
    ending, *usage = json.loads(subprocess.check_output(command, cwd=cwd, env=environment))
    assert ending == status, words
    return Usage(*usage)


def in_turn(ours, theirs, repeats):
    """The median wall time of each."""
    pairs = [(ours(number).wall_s, theirs(number).wall_s) for number in range(repeats)]
    return map(median, zip(*pairs, strict=True))


def start_up_rows(folder):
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


def core_rows(folder):
    """Each writes the same file or figures on any number of cores; the tests hold that."""
    timed("train", "cartpole", cwd=folder)
    jobs = {
        "`eval` of 10,000 `cartpole` episodes": ("eval", "cartpole.policy", "--episodes", 10_000),
        "`train cruise`, by `search`": ("train", "cruise"),
    }
    for work, words in jobs.items():
        timed(*words, cwd=folder)
        two_s, one_s = (timed(*words, cwd=folder, cores=cores).wall_s for cores in (2, 1))
        yield faster(f"{work}, on two cores", two_s, "One core", one_s, 1.7)


def rows(folder):
    yield from start_up_rows(folder)
    yield from core_rows(folder)
