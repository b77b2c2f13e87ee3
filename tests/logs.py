"""Logs of simulated rigs whose true values are known."""

import threading
from pathlib import Path

import numpy as np

from rigloop.hil import Pty, Serial, play, run
from rigloop.sim import Measurements
from tests.helpers import python_agent


def logged(task, decide, seed=0, duration_s=20, **changes):
    """`decide(signals)` gives each command. `changes` are for `Task.simulator`."""
    latest = []

    def observe(memory, signals, cost, status):
        latest[:] = signals

    agent = python_agent(lambda: decide(latest), observe)
    trace = task.simulator(seed, duration_s=duration_s, **changes).trace(agent)
    names = [signal.name for signal in task.interface.signals]
    time_s = task.interface.period_s * np.arange(len(trace.commands))
    return Measurements(time_s, dict(zip(names, trace.signals.T, strict=True)), trace.commands)


def dithered(policy, amplitude, seed=0):
    random = np.random.default_rng(seed)
    policy.reset()
    span = policy.interface.command.span
    return lambda signals: np.clip(policy.step(signals) + amplitude * random.uniform(-1, 1), *span)


def replayed(commands):
    remaining = iter(commands)
    return lambda signals: next(remaining)


def write_csv(path, measured, command_name):
    columns = {"time": measured.time_s, **measured.signals, command_name: measured.command}
    table = np.column_stack([*columns.values()])
    np.savetxt(path, table, "%.7g", ",", header=",".join(columns), comments="")
    return Path(path)


def run_against(policy, rig_task, log, seed=0, duration_s=20, lock_step=True, **options):
    """The report of `run` on a pty, with this task as the rig."""
    pty, pace = Pty(), {"lock_step": lock_step, "timeout_s": 1}
    playing = {"seed": seed, "log": f"{log}.rig", **pace}
    rig = threading.Thread(target=play, args=(rig_task, pty), kwargs=playing)
    rig.start()
    options |= {"duration_s": duration_s, "log": log, **pace}
    report = run(policy, Serial(pty.port), arm=True, **options)
    rig.join()
    return report
