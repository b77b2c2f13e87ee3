"""With no part named, it measures every one, and rewrites docs/speed.md."""

import argparse
import importlib
import os
import re
import sys
import tempfile
import tomllib
from pathlib import Path

from .bench import Bench
from .table import ROOT

PARTS = (
    "learning",
    "stepping",
    "evaluating",
    "searching",
    "scheduling",
    "plain_c",
    "filtering",
    "first_use",
    "commands",
    "features",
    "cores",
    "growth",
)
HEADING = "| Work | rigloop | Against | Result | Target |\n|---|---|---|---|---|\n"


def python_tasks(folder):
    plants = {it: tomllib.loads(it.read_text()).get("plant", {}) for it in folder.rglob("*.toml")}
    return sorted(str(it.resolve()) for it in plants if plants[it].get("model") == "python")


def rewrite_page(rows):
    from .processor import description  # Numba must be imported after its cache is chosen

    page, table = ROOT / "docs/speed.md", HEADING + "".join(f"{row}\n" for row in rows)
    text = f"Processor: {description()}.\n\n{table}"
    pattern = r"(?m)^(Processor: .*\n\n)?\| Work \|.*\n(\|.*\n)*"
    page.write_text(re.sub(pattern, lambda _: text, page.read_text()))


parser = argparse.ArgumentParser(prog=f"python -m {__package__}", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
parser.add_argument("--machines", type=Path, default=ROOT / "examples", help="a folder of tasks")
parser.add_argument("--task", action="append", help="only this one, in place of those and cartpole")
parser.add_argument("--quick", action="store_true", help="no long jobs or AVX2; the usual cache")
given = parser.parse_args()
if unknown := set(given.parts) - set(PARTS):
    parser.error(f"there is no part called {unknown.pop()}")
tasks = [str(Path(it).resolve()) if it.endswith(".toml") else it for it in given.task or ()]
if not (tasks or (machines := python_tasks(given.machines))):
    parser.error(f"{given.machines} has no task with a Python plant")

rows = []
with tempfile.TemporaryDirectory() as scratch:
    if not given.quick:
        os.environ["NUMBA_CACHE_DIR"] = scratch
    bench = Bench(Path(scratch), tasks or ["cartpole", *machines], given.quick)
    for part in given.parts or PARTS:
        module = importlib.import_module(f"{__package__}.{part}")
        for row in module.rows(bench.folder if part == "learning" else bench):
            print(row, flush=True)
            rows.append(row)
if not (given.parts or given.task or given.quick):
    rewrite_page(rows)
sys.exit(not all(row.is_met for row in rows))
