"""SARSA(lambda) on MountainCar-v0: PyFixedReps' tile coder, and NumPy's weights and traces."""

import json
import time

import gymnasium
import numpy as np
from PyFixedReps import TileCoder, TileCoderConfig

TILINGS, TILES, RATE, DISCOUNT, DECAY, EPISODES = 8, 8, 0.4, 0.99, 0.7, 40

environment = gymnasium.make("MountainCar-v0")
ranges = [*zip(environment.observation_space.low, environment.observation_space.high, strict=True)]
coder = TileCoder(TileCoderConfig(TILES, TILINGS, dims=2, input_ranges=ranges))
weights = np.zeros((coder.features(), 3))


def chosen(observation):
    rows = coder.get_indices(observation)
    values = weights[rows].sum(axis=0)
    action = values.argmax()
    return rows, action, values[action]


def step_time_s():
    steps, started_s = 0, time.process_time()
    for _ in range(EPISODES):
        traces, is_over = np.zeros_like(weights), False
        rows, action, value = chosen(environment.reset()[0])
        while not is_over:
            observation, reward, arrived, timed_out, _ = environment.step(action)
            traces[rows, action] = 1
            rows, action, ahead = chosen(observation)
            weights[:] += (
                RATE / TILINGS * (reward + DISCOUNT * ahead * (not arrived) - value) * traces
            )
            traces *= DISCOUNT * DECAY
            value, steps, is_over = ahead, steps + 1, arrived or timed_out
    return (time.process_time() - started_s) / steps


environment.reset(seed=0)
print(json.dumps({"step_s": min(step_time_s() for _ in range(9))}))
