"""Timing a frozen policy in a process of its own: for another commit, or for another processor."""

import json
import subprocess
import sys

from rigloop import sim
from rigloop.controller import Policy

from .jobs import measuring, step_times_s
from .table import ROOT

try:
    from rigloop.controller.policy import frozen_agent
except ImportError:  # the earlier commit, where a simulator is also called a world
    from rigloop.controller.agent import frozen_agent

    sim.Task.simulator = sim.Task.world


def measured_apart(task, policy, lengths_s, environment):
    """The time of a step for each length of job, and the mean cost. `policy` may be "baseline"."""
    command = [sys.executable, "-m", __name__, *map(str, (task, policy, *lengths_s))]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=environment))


def main(name, policy, *lengths_s):
    task = sim.load_task(name)
    # A filter's fixed period, which is the only baseline that the earlier commit has.
    baseline = (getattr(task.baseline, "rivals", ()) or [task.baseline])[0]
    agent = baseline.agent if policy == "baseline" else frozen_agent(Policy.load(policy))
    simulator = task.simulator(0)
    times_s = step_times_s(measuring(simulator, agent), map(int, lengths_s))
    print(json.dumps([times_s, simulator.run(agent, 256).cost.mean()]))


if __name__ == "__main__":
    main(*sys.argv[1:])
