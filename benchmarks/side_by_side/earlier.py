"""The last commit that ran one episode at a time, as a rival. It runs on this interpreter."""

import compileall
import os
import subprocess
import sys
from functools import cache

from .table import ROOT

COMMIT = "af372bb"
_FOLDERS = ("cli", "controller", "firmware_export", "hil", "sim")


@cache
def earlier_environment(scratch):
    """The variables under which `rigloop` is that commit's."""
    (package := scratch / COMMIT / "rigloop").mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", COMMIT, *_FOLDERS], cwd=ROOT)
    subprocess.run(["tar", "-x", "-C", package], input=archive, check=True)
    for folder in (package, *(ROOT / name for name in _FOLDERS)):  # both sides, as pip would
        compileall.compile_dir(folder, quiet=1)
    paths = {"PYTHONPATH": package.parent, "NUMBA_CACHE_DIR": package.parent / "cache"}
    environment = os.environ | {name: str(path) for name, path in paths.items()}
    probe = [sys.executable, "-c", "import rigloop.sim as it; print(it.__file__)"]
    assert str(package) in subprocess.check_output(probe, env=environment, text=True)
    return environment
