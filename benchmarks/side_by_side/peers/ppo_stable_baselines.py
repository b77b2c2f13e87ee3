"""Stable-Baselines3's PPO, with the settings that RL Baselines3 Zoo tuned for CartPole-v1."""

import json
import time

import numpy as np
import torch
from scoring import SEEDS, TARGET, FallCounter, call_time_s, cartpole_score
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.env_util import make_vec_env

SCORED_EVERY = 2048  # steps


class UntilLearned(BaseCallback):
    score = scoring_s = 0.0

    def _on_step(self):
        if self.num_timesteps % SCORED_EVERY == 0:
            started_s = time.process_time()
            self.score = cartpole_score(
                lambda seen: int(self.model.predict(seen, deterministic=True)[0])
            )
            self.scoring_s += time.process_time() - started_s
        return self.score < TARGET


torch.set_num_threads(1)
runs = []
for seed in SEEDS:
    FallCounter.falls, callback = 0, UntilLearned()
    model = PPO(
        "MlpPolicy",
        make_vec_env("CartPole-v1", 8, seed, wrapper_class=FallCounter),
        learning_rate=lambda left: 1e-3 * left,
        clip_range=lambda left: 0.2 * left,
        n_steps=32,
        batch_size=256,
        n_epochs=20,
        gamma=0.98,
        gae_lambda=0.8,
        seed=seed,
        device="cpu",
    )
    started_s = time.process_time()
    model.learn(100_000, callback)
    cpu_s = time.process_time() - started_s - callback.scoring_s
    runs.append({"cpu_s": cpu_s, "falls": FallCounter.falls, "score": callback.score})
sample = np.zeros(4, np.float32)
decision_s = call_time_s(lambda: model.predict(sample, deterministic=True), 200)
print(json.dumps({"runs": runs, "decision_s": decision_s}))
