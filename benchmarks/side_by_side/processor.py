"""Which processor this is, and rigloop's speed if it had only AVX2."""

import os
import platform
import re
from pathlib import Path

from .frozen import measured_apart
from .jobs import SHORT_S
from .table import faster

_HASWELL = "sse3 ssse3 sse4.1 sse4.2 popcnt avx avx2 fma f16c bmi bmi2 lzcnt movbe"
_EXTENSIONS = {"avx512f": "AVX-512", "avx2": "AVX2", "sve": "SVE", "asimd": "NEON", "sse2": "SSE2"}


def _field(name):
    found = re.search(rf"(?m)^(?:{name})\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return found[1] if found else ""


def extension():
    flags = _field("flags|Features").split()
    return next((name for flag, name in _EXTENSIONS.items() if flag in flags), "no vectors")


def description():
    name, family = _field("model name") or platform.machine(), _field("cpu family")
    return f"{name}{f' (family {family})' if family else ''}, with {extension()}"


def avx2_rows(bench, task, policy, peer, theirs_s):
    if bench.is_quick or extension() != "AVX-512":
        return
    policy.save(file := bench.new_folder() / "frozen.policy")
    environment = os.environ | {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": ",".join(f"+{name}" for name in _HASWELL.split()),
        "NUMBA_CACHE_DIR": str(bench.folder / "avx2"),
    }
    (ours_s,), _ = measured_apart(task, file, [SHORT_S], environment)
    yield faster("With AVX2 only", ours_s, peer, theirs_s)
