"""One rule on CartPole-v1's equations: push right if angle + spin / 4 is above zero."""

import numpy as np

from rigloop import sim
from rigloop.controller import Policy
from rigloop.controller.policy import frozen_agent
from rigloop.controller.policy.blocks import Linear, Row

from .jobs import measuring, on_cores, step_s, step_times_s
from .processor import avx2_rows
from .table import HERE, faster, from_peer, in_each

TASK = HERE / "cartpole_v1.toml"


def rule(interface):
    """A quarter of a count of `spin` is three of `angle`, and both are zero at 16383.5 counts."""
    row = Row(gains=(2**16, 3 * 2**16), offset=interface.command.exact_count(1) - 65534)
    policy = Policy(interface, blocks=[Linear(inputs=("angle", "spin"), outputs={"action": row})])
    policy.reset()
    for seen in np.random.default_rng(0).uniform(-0.2, 0.2, (1000, 4)).astype(np.float32):
        lean = seen[2] + seen[3] / 4
        assert policy.step(seen) == (lean > 0) or abs(lean) < 5e-5
    return policy


def rows(bench):
    task = sim.load_task(TASK)
    policy = rule(task.interface)
    job = measuring(task.simulator(0), frozen_agent(policy))
    with on_cores(1):
        puffer_s, gymnasium_s = from_peer("cartpole_pufferlib"), from_peer("vector_gymnasium")
        rivals_s = {"PufferLib": puffer_s["own"], "gymnax": from_peer("cartpole_gymnax")["step_s"]}
    best, other = sorted(rivals_s, key=rivals_s.get)
    ours_s, work = step_times_s(job, bench.lengths_s), "A step of a frozen policy on CartPole-v1"
    yield from in_each(faster, work, ours_s, best, [rivals_s[best]], 2.5)
    yield from avx2_rows(bench, TASK, policy, "The same", rivals_s[best])
    yield faster("", ours_s[0], other, rivals_s[other])
    yield faster("", ours_s[0], "PufferLib, with `-march=native -ffast-math`", puffer_s["native"])
    for count, theirs_s in gymnasium_s.items():
        with on_cores(1):
            our_s = step_s(job, int(count), repeats=5)
        work = f"A step of {int(count):,} episodes"
        yield faster(work, our_s, "Gymnasium's vectorised CartPole", theirs_s, 2)
