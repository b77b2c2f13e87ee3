"""`make mutants`: the unit tests must kill each mutant of hil/safety that is not listed as
equivalent in equivalent_mutants.toml.

mutmut needs modules at their import paths, so it runs in a scratch tree. It does not mutate
constants, defaults of fields, members of enums or the table of transitions: tests state those.
"""

import contextlib
import re
import shutil
import subprocess
import sys
import tomllib
from collections import Counter
from difflib import SequenceMatcher
from pathlib import Path

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[2]
SCRATCH = ROOT / "build" / "mutants"
# Too slow to run for each mutant:
CLOSED_LOOP = ["closed_loop.py", "test_machines.py", "test_several_commands.py"]
SETTINGS = """
[tool.mutmut]
source_paths = ["rigloop"]
use_git_change_detection = false
timeout_constant = 5.0

[tool.pytest.ini_options]
pythonpath = ["."]
addopts = "--import-mode=importlib --disable-plugin-autoload -p no:cacheprovider --tb=no"
"""
PROPERTY = re.compile(r"    @property\n(    def (\w+)\(.*\n(?:\n*        .*\n)+)")


def assemble():
    shutil.rmtree(SCRATCH, ignore_errors=True)
    package = SCRATCH / "rigloop" / "hil" / "safety"
    package.mkdir(parents=True)
    (package.parent / "__init__.py").touch()
    for path in (ROOT / "hil" / "safety").glob("*.py"):
        # mutmut skips what is decorated, so each property is spelt as a call.
        source = PROPERTY.sub(r"\1\n    \2 = property(\2)\n", path.read_text())
        (package / path.name).write_text(source)
    left_out = shutil.ignore_patterns("__pycache__", *CLOSED_LOOP)
    shutil.copytree(HERE, SCRATCH / HERE.relative_to(ROOT), ignore=left_out)
    (SCRATCH / "pyproject.toml").write_text(SETTINGS)


def mutmut(*arguments, **options):
    command = [sys.executable, "-m", "mutmut", *arguments]
    return subprocess.run(command, cwd=SCRATCH, check=True, text=True, **options).stdout


def results():
    """Each mutant's name and status."""
    lines = mutmut("results", "--all", "true", stdout=subprocess.PIPE).splitlines()
    return dict(line.strip().split(": ") for line in lines)


def describe(name):
    """As `Class.method: a [< => <=] b`, since a mutant's number changes with any edit."""
    from mutmut.mutation.diff_apply import get_diff_for_mutant  # `mutmut show` is slow to start

    with contextlib.chdir(SCRATCH):
        lines = get_diff_for_mutant(name).splitlines()[2:]
    old, new = (
        " ".join(line[1:].split("  # ")[0] for line in lines if line.startswith(sign)).split()
        for sign in "-+"
    )
    parts = []
    for tag, i, j, k, m in SequenceMatcher(a=old, b=new).get_opcodes():
        before, after = " ".join(old[i:j]), " ".join(new[k:m])
        parts.append(before if tag == "equal" else f"[{before} => {after}]")
    function = name.rpartition(".x")[2][1:].partition("__mutmut")[0].replace("ǁ", ".")
    return f"{function}: {' '.join(parts)}"


def judge(statuses):
    """Only a failed test is a kill. A timeout may be a busy host."""
    groups = tomllib.loads((HERE / "equivalent_mutants.toml").read_text())
    listed = Counter(entry for entries in groups.values() for entry in entries)
    alive = {name: status for name, status in statuses.items() if status != "killed"}
    faults = []
    for name, status in alive.items():
        change = describe(name)
        if status == "survived" and listed[change]:
            listed[change] -= 1
        else:
            faults.append(f"{status}: {change}")
    equivalent = len(alive) - len(faults)
    faults += [f"listed, but not a survivor: {entry}" for entry in listed.elements()]
    counts = (
        f"{len(statuses)} mutants, {len(statuses) - len(alive)} killed, {equivalent} equivalent"
    )
    print(*faults, counts, sep="\n")
    return bool(statuses) and not faults


if __name__ == "__main__":
    assemble()
    mutmut("run", "--max-children", "1")
    sys.exit(not judge(results()))
