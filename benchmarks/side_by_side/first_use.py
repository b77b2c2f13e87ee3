"""`train` and then `eval` of a task that is new to the cache, against an earlier commit."""

import os
import shutil

import tomlkit

from .commands import timed
from .earlier import COMMIT, earlier_environment
from .table import HERE, ROOT, within

WARMERS = ("pendulum", ROOT / "examples/own_plant/levitator.toml")


def edited_pendulum(folder):
    """As the earlier commit had it, so that both can read it."""
    document = tomlkit.parse((ROOT / "tests/stored/1/pendulum.toml").read_text())
    document["plant"]["pole_mass_kg"] = 0.22
    document["learners"]["pod"]["grid"]["angle"]["cells"] = 14
    (path := folder / "edited.toml").write_text(tomlkit.dumps(document))
    return path


def use_s(task, cache, environment):
    """The CPU time of both commands, on one core."""
    commands = ("train", task, "-o", "it.policy"), ("eval", "it.policy", "--task", task)
    options = {"cwd": cache.parent, "cache": cache, "environment": environment, "cores": 1}
    return sum(timed(*words, **options).cpu_s for words in commands)


def times_s(tasks, folder, environment):
    """For each task: with an empty cache, and with one that only the warmers have used."""
    cache, warm = folder / "cache", folder / "warm"
    for task in WARMERS:
        use_s(task, cache, environment)
    cache.rename(warm)
    for task in tasks:
        cold_s = use_s(task, cache, environment)
        shutil.rmtree(cache)
        shutil.copytree(warm, cache)  # to where it was, since its entries may hold their paths
        yield cold_s, use_s(task, cache, environment)
        shutil.rmtree(cache)


def rows(bench):
    tasks = {
        "a Python plant": HERE / "cartpole_v1.toml",
        "an edited `pendulum`": edited_pendulum(bench.new_folder()),
    }
    sides = (os.environ, earlier_environment(bench.folder))
    ours, theirs = (times_s(tasks.values(), bench.new_folder(), side) for side in sides)
    for name, ours_s, theirs_s in zip(tasks, ours, theirs, strict=True):
        yield within(f"The first `train` and `eval` of {name}", ours_s[0], COMMIT, theirs_s[0], 1)
        yield within("After other tasks", ours_s[1], "The same", theirs_s[1], 1)
