"""`eval` of two schedulers, against an earlier commit."""

import math
import os

import tomlkit

from rigloop import sim

from .commands import timed
from .earlier import COMMIT, earlier_environment
from .frozen import measured_apart
from .jobs import SHORT_S
from .table import faster, in_each

TASKS = ("radar", "satellite-gyro")  # the second is a Kalman filter of six states


def briefly_trained(name, folder, environment):
    """A policy of the default learner's shape: a few generations, with a goal that any meets."""
    document = tomlkit.parse(sim.load_task(name).text).unwrap()
    document["goals"] = [{"episodes": 1, "max_cost_ratio": 1e9}]
    settings = document.setdefault("learners", {}).setdefault("search", {})
    settings.pop("rising", None)  # the earlier commit has no such key
    settings |= {"generations": 8, "starts": 1}
    (folder / f"{name}.toml").write_text(tomlkit.dumps(document))
    timed("train", f"{name}.toml", cwd=folder, environment=environment)
    return folder / f"{name}.policy"


def rows(bench):
    folder, earlier = bench.new_folder(), earlier_environment(bench.folder)
    for name in TASKS:
        policies = {
            f"A step of `eval` on `{name}`": briefly_trained(name, folder, earlier),
            "Under its baseline": "baseline",
        }
        for work, policy in policies.items():
            ours_s, our_cost = measured_apart(name, policy, bench.lengths_s, os.environ)
            theirs_s, their_cost = measured_apart(name, policy, [SHORT_S], earlier)
            assert math.isclose(our_cost, their_cost, rel_tol=0.01), (our_cost, their_cost)
            yield from in_each(faster, work, ours_s, COMMIT, theirs_s, 3)
