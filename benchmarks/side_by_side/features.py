"""The whole command of each other feature, on a small input and a large one.

Each is the CPU time on one core, with start-up, once the small input has filled the cache.
"""

import shutil
import subprocess
import sys
from itertools import count
from pathlib import Path

import numpy as np

from rigloop import sim

from .commands import timed
from .table import ROOT, within

LOG_HEADER = (
    "time (s),angle (rad),angular_velocity (rad/s),force (N),loop.live,loop.armed,"
    "loop.latency (ms),loop.missed_deadlines,loop.bad_frames"
)
NEW = object()  # stands for the name of an output that must not exist yet


def write_pendulum_log(path, length):
    """Of noise, so that a replay of it differs."""
    rows = np.zeros((length, 9))
    rows[:, 0], rows[:, 4:6] = 0.02 * np.arange(length), 1
    rows[:, [1, 2, 3, 6]] = np.random.default_rng(0).uniform(0, 0.01, (length, 4))
    np.savetxt(path, rows, "%.9g", ",", header=LOG_HEADER, comments="")


def write_closed_loop(path, task, duration_s):
    """A bare CSV file of the baseline in control, through noisy sensors."""
    noise = {signal.name: {"noise": 1e-3} for signal in task.interface.signals}
    trace = task.simulator(0, imperfections=noise, duration_s=duration_s).trace(task.baseline.agent)
    time_s = task.interface.period_s * np.arange(len(trace.commands))
    names = ["time", *noise, *task.interface.command_names]
    table = np.column_stack([time_s, trace.signals[:, : len(noise)], trace.commands])
    np.savetxt(path, table, "%.7g", ",", header=",".join(names), comments="")


def prepare(folder):
    for name in ("fmu/motor.py", "fmu/motor.toml"):
        shutil.copy(ROOT / "examples" / name, folder)
    build = [Path(sys.executable).with_name("pythonfmu"), "build", "-f", "motor.py"]
    subprocess.run(build, cwd=folder, check=True, capture_output=True)
    sim.design(sim.load_task(folder / "motor.toml")).save(folder / "motor.policy")
    for name in ("pendulum", "cartpole", "gym:CartPole-v1"):
        timed("train", name, cwd=folder)
    write_pendulum_log(folder / "short.csv", 1000)
    write_pendulum_log(folder / "long.csv", 1_000_000)
    cartpole = sim.load_task("cartpole")
    write_closed_loop(folder / "20.csv", cartpole, 20)
    write_closed_loop(folder / "600.csv", cartpole, 600)


def cases():
    """Each has its status; then for the small input and the large, a name and the command."""

    def sized(words, *inputs, status=0):
        return status, *((name, [*words, *more]) for name, *more in inputs)

    logs = ("1,000 rows", "short.csv"), ("1,000,000 rows", "long.csv")
    yield (
        "`fit` of `cartpole`",
        *sized(
            ["fit", "cartpole", "-o", NEW], ("20 s of log", "20.csv"), ("600 s of log", "600.csv")
        ),
    )
    yield (
        "`eval --report`, with margins",
        *sized(
            ["eval", "--report", "it.html"],
            ("`pendulum`", "pendulum.policy"),
            ("`cartpole`", "cartpole.policy"),
        ),
    )
    yield "`report`", *sized(["report"], *logs)
    yield "`replay`", *sized(["replay", "pendulum.policy"], *logs, status=1)
    yield (
        "`verify`",
        *sized(
            ["verify", "cartpole.policy", "--probes"],
            ("100,000 probes", 100_000),
            ("1,000,000 probes", 1_000_000),
        ),
    )
    yield (
        "`sweep` of `pendulum`",
        *sized(["sweep", "pendulum", "-o", NEW, "--seeds"], ("2 seeds", 2), ("20 seeds", 20)),
    )
    yield (
        "`eval` of an FMU",
        *sized(
            ["eval", "motor.policy", "--task", "motor.toml", "--episodes"],
            ("10 episodes", 10),
            ("1,000 episodes", 1000),
        ),
    )
    yield (
        "`eval` on `gym:CartPole-v1`",
        *sized(
            ["eval", "CartPole-v1.policy", "--episodes"],
            ("10 episodes", 10),
            ("1,000 episodes", 1000),
        ),
    )
    yield (
        "`train` of a scheduler",
        *sized(["train"], ("`scalar`", "scalar"), ("`satellite`", "satellite")),
    )


def rows(bench):
    folder, numbers = bench.new_folder(), count()
    prepare(folder)

    def cpu_s(words, status):
        words = [f"new{next(numbers)}.toml" if word is NEW else word for word in words]
        return timed(*words, cwd=folder, cores=1, status=status).cpu_s

    for work, status, (small, its_words), (large, words) in cases():
        cpu_s(its_words, status)
        if "`" in large:  # another task has other shapes
            cpu_s(words, status)
        small_s, large_s = cpu_s(its_words, status), cpu_s(words, status)
        yield within(f"{work}: {large}", large_s, small, small_s)
