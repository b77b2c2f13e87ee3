"""Learning CartPole-v1, and one decision of what was learned."""

import time
from contextlib import suppress
from statistics import median

import numpy as np

from rigloop import sim

from .commands import timed
from .peers.scoring import SEEDS, TARGET, call_time_s, cartpole_score
from .table import HERE, Row, faster, from_peer, lasting

ENVIRONMENT, OWN_PLANT = "gym:CartPole-v1", HERE / "cartpole_v1.toml"
SCORED_EVERY = 4096  # steps: one iteration of RLtools, so that neither side gets more tries


class ScoredError(Exception):
    """Ends a training from outside, as the peers' are ended."""


def score_of(policy):
    return cartpole_score(lambda seen: int(policy.step(seen)), policy.reset)


def until_it_scores(seed):
    """The default training on Gymnasium, from its pilot episodes to the first policy that scores.

    As for the peers, the clock stands while a policy is scored. Freezing that last one counts.
    """
    started_s, run = time.process_time(), {"score": 0}
    task, learners, due = sim.load_task(ENVIRONMENT), [], SCORED_EVERY
    new_learner = task.new_learner
    task.new_learner = lambda *given: learners.append(new_learner(*given)) or learners[-1]

    def score_if_due(so_far):
        nonlocal started_s, due
        if so_far.steps < due and not so_far.checking:
            return
        paused_s, due = time.process_time(), due + SCORED_EVERY
        policy = learners[-1].freeze()
        run.update(cpu_s=time.process_time() - started_s, score=score_of(policy))
        if run["score"] >= TARGET:
            raise ScoredError
        started_s += time.process_time() - paused_s

    with suppress(ScoredError):
        sim.train(task, seed=seed, on_progress=score_if_due)
    return run


def to_its_end(load, seed):
    """It stops by itself, and checks its policy."""
    started_s = time.process_time()
    training = sim.train(load(), seed=seed)
    cpu_s, policy = time.process_time() - started_s, training.policy
    return {"cpu_s": cpu_s, "falls": training.failures, "score": score_of(policy), "policy": policy}


def middle(runs, key="cpu_s"):
    assert min(run["score"] for run in runs) >= TARGET
    return median(run[key] for run in runs)


def gymnasium_rows(folder, rltools_s, baselines_s):
    sim.train(sim.load_task(ENVIRONMENT))  # start-up
    cpu_s = middle([until_it_scores(seed) for seed in SEEDS])
    work = "Learn CartPole-v1 to 475, both stepping Gymnasium"
    yield faster(work, cpu_s, "RLtools PPO", rltools_s, 2)
    yield faster("", cpu_s, "Stable-Baselines3 PPO", baselines_s)
    cpu_s = middle([to_its_end(lambda: sim.load_task(ENVIRONMENT), seed) for seed in SEEDS])
    yield Row("The same until it stops by itself, with its final check", lasting(cpu_s), "", "")
    commands = [timed("train", ENVIRONMENT, "--seed", seed, cwd=folder) for seed in SEEDS]
    cpu_s = median(usage.cpu_s for usage in commands)
    yield Row(f"The whole `rigloop train {ENVIRONMENT}`, with start-up", lasting(cpu_s), "", "")


def rows(folder):
    rltools, baselines = from_peer("ppo_rltools"), from_peer("ppo_stable_baselines")
    rltools_s, baselines_s = middle(rltools["runs"]), middle(baselines["runs"])
    yield from gymnasium_rows(folder, rltools_s, baselines_s)
    cold_s = timed("train", ENVIRONMENT, cwd=folder, cache=folder / "cold-cartpole").cpu_s
    first_s = rltools["compile_s"] + rltools_s
    yield Row("Its first run, with compiling", lasting(cold_s), f"RLtools: {lasting(first_s)}", "")

    task = sim.load_task(OWN_PLANT)
    sim.train(task)  # start-up
    ours = [to_its_end(lambda: task, seed) for seed in SEEDS]
    work = "Unlike work: rigloop steps its own compiled plant, and the peers Gymnasium"
    yield faster(work, middle(ours), "RLtools PPO", rltools_s, 10)
    yield faster("", middle(ours), "Stable-Baselines3 PPO", baselines_s, 50)
    falls = [middle(runs, "falls") for runs in (ours, rltools["runs"], baselines["runs"])]
    yield Row("Its falls", str(falls[0]), "RLtools: {1}; Stable-Baselines3: {2}".format(*falls), "")

    policy, sample = ours[-1]["policy"], np.zeros(4, np.float32)
    policy.reset()
    decision_s = call_time_s(lambda: policy.step(sample))
    yield faster("One decision from Python", decision_s, "RLtools", rltools["decision_s"], 3)
    yield faster("", decision_s, "Stable-Baselines3", baselines["decision_s"], 100)
