"""Learning CartPole-v1, and one decision of what was learned."""

import time
from statistics import median

import numpy as np

from rigloop import sim

from .commands import timed
from .peers.scoring import SEEDS, TARGET, call_time_s, cartpole_score
from .table import HERE, Row, faster, from_peer, lasting

TASK = HERE / "cartpole_v1.toml"


def rows(folder):
    task, ours = sim.load_task(TASK), []
    sim.train(task)  # start-up
    for seed in SEEDS:
        started_s = time.process_time()
        training = sim.train(task, seed=seed)
        cpu_s, policy = time.process_time() - started_s, training.policy
        score = cartpole_score(lambda seen, policy=policy: int(policy.step(seen)), policy.reset)
        ours.append({"cpu_s": cpu_s, "falls": training.failures, "score": score})
    sample = np.zeros(4, np.float32)
    policy.reset()
    decision_s = call_time_s(lambda: policy.step(sample))
    cold_s = timed("train", TASK, cwd=folder, cache=folder / "cold-cartpole").cpu_s
    rltools, baselines = from_peer("ppo_rltools"), from_peer("ppo_stable_baselines")

    def middle(runs, key):
        assert all(run["score"] >= TARGET for run in runs)
        return median(run[key] for run in runs)

    work, cpu_s = "Learn CartPole-v1 to 475", middle(ours, "cpu_s")
    yield faster(work, cpu_s, "RLtools PPO", middle(rltools["runs"], "cpu_s"), 10)
    yield faster("", cpu_s, "Stable-Baselines3 PPO", middle(baselines["runs"], "cpu_s"), 50)
    first_s = rltools["compile_s"] + middle(rltools["runs"], "cpu_s")
    yield Row("Its first run, with compiling", lasting(cold_s), f"RLtools: {lasting(first_s)}", "")
    falls = [middle(runs, "falls") for runs in (ours, rltools["runs"], baselines["runs"])]
    yield Row("Its falls", str(falls[0]), "RLtools: {1}; Stable-Baselines3: {2}".format(*falls), "")
    yield faster("One decision from Python", decision_s, "RLtools", rltools["decision_s"], 3)
    yield faster("", decision_s, "Stable-Baselines3", baselines["decision_s"], 100)
