"""What holds for every kernel: it allocates nothing, and its cache is neither missed nor stale."""

import ast
import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import ROOT

FOLDERS = ["controller", "sim", "hil", "firmware_export", "cli"]


def test_of_all_kernels_in_the_source_only_planted_ones_allocate():
    """In one test, since each of pytest's workers would run the probe anew for a fixture."""
    counting = os.environ | {"NUMBA_NRT_STATS": "1"}
    command = [sys.executable, "-m", "tests.allocation_probe"]
    allocations = json.loads(subprocess.check_output(command, cwd=ROOT, env=counting))
    guilty = [name for name, allocates in allocations["in_code"].items() if allocates]
    assert guilty == ["planted_array", "planted_in_a_callee", "planted_slice_copy"]
    assert [name for name, extra in allocations["at_run_time"].items() if extra] == ["planted"]
    declared = [
        node.name
        for folder in FOLDERS
        for path in (ROOT / folder).rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.FunctionDef)
        and any(
            word in ast.unparse(d)
            for d in node.decorator_list
            for word in ("kernel", "jit(", "njit")
        )
    ]
    probed = [name.split(".")[-1] for name in allocations["in_code"] if "planted" not in name]
    assert sorted(probed) == sorted(declared)


@pytest.fixture
def in_a_copy(tmp_path):
    """Runs a script on a copy of the source, whose kernels are cached under `cache`."""
    for folder in FOLDERS[:2]:
        shutil.copytree(ROOT / folder, tmp_path / "rigloop" / folder)
    script = (
        "import numba\n"
        "from rigloop.controller.jit import Random\n"
        "from rigloop.controller.learners.pod import kernels\n"
        "from rigloop.sim import load_task\n"
        "agent = load_task('pendulum').new_learner('pod', 0).agent\n"
        "import numpy; agent.act(agent.memory, sent := numpy.empty(1));"
        "print(abs(sent[0]), repr(numba.config.CACHE_DIR))"
    )

    def run(cache):
        environment = os.environ | {"XDG_CACHE_HOME": str(cache), "NUMBA_CACHE_DIR": ""}
        command = [sys.executable, "-c", script]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    return run


def test_an_edit_to_a_callee_in_another_file_is_seen(in_a_copy, tmp_path):
    assert in_a_copy(tmp_path / "cache") == ["3.0", "''"]
    assert any((tmp_path / "cache").rglob("*.nbc"))
    callee = tmp_path / "rigloop/controller/policy/quantiser.py"
    callee.write_text(callee.read_text().replace("float64(scaled /", "float64(2 * scaled /"))
    assert in_a_copy(tmp_path / "cache") == ["6.0", "''"]


def test_a_cached_kernel_finds_the_shared_interpreter_even_if_that_was_lost(in_a_copy, tmp_path):
    first = in_a_copy(cache := tmp_path / "cache")
    assert in_a_copy(cache) == first
    (index,) = cache.rglob("execute._execute-*.nbi")
    index.unlink()
    assert in_a_copy(cache) == first
    assert index.exists()


def test_it_works_with_nowhere_to_cache(in_a_copy, tmp_path):
    (tmp_path / "file").touch()
    assert in_a_copy(tmp_path / "file")[0] == "3.0"
    assert not any(tmp_path.rglob("*.nbc"))


DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: b"garbage" * 99,
    "a hole": lambda data: data[:99] + bytes(64) + data[163:],  # in the machine code, it unpickles
}


def call_a_kernel(cache):
    """What a kernel gives for each type of argument, and how often it had to be compiled."""
    script = (
        "import numpy as np\n"
        "from rigloop.controller.jit.elementary import sine_and_cosine as kernel\n"
        "print(kernel(2.0), kernel(np.float32(2)), ';', len(kernel.stats.cache_misses))"
    )
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True)
    values, compiles = output.split(";")
    return values, int(compiles)


@pytest.fixture(scope="module")
def sound_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("sound")
    return cache, call_a_kernel(cache)[0]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_is_compiled_afresh_and_healed(damage, pattern, sound_cache, tmp_path):
    cache, values = sound_cache
    shutil.copytree(cache, tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob(pattern):
        path.write_bytes(DAMAGE[damage](path.read_bytes()))
    assert [call_a_kernel(tmp_path) for _ in range(2)] == [(values, 2), (values, 0)]


def test_a_data_file_of_another_signature_is_not_used(sound_cache, tmp_path):
    cache, values = sound_cache
    shutil.copytree(cache, tmp_path, dirs_exist_ok=True)
    first, second = sorted(tmp_path.rglob("*.sine_and_cosine-*.nbc"))
    shutil.copy(first, second)
    assert call_a_kernel(tmp_path) == (values, 1)
