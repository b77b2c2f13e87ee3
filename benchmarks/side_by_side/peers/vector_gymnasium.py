"""Gymnasium's vectorised CartPole, under a rule on the angle and its rate."""

import json

import gymnasium
import numpy as np
from scoring import call_time_s


def step_time_s(count):
    environments = gymnasium.make_vec("CartPole-v1", count, "vector_entry_point")
    seen = [environments.reset(seed=0)[0]]

    def step():
        seen[0] = environments.step((seen[0][:, 2] + 0.25 * seen[0][:, 3] > 0).astype(np.int64))[0]

    return call_time_s(step, 10**6 // count) / count


print(json.dumps({count: step_time_s(count) for count in (1024, 16384)}))
