"""RLtools' PPO with its own defaults. Its actions are continuous, so their sign is the push."""

import json
import resource
import time

import gymnasium
import numpy as np
from rltools import PPO
from scoring import SEEDS, TARGET, FallCounter, call_time_s, cartpole_score


class Signed(gymnasium.ActionWrapper):
    def __init__(self):
        super().__init__(FallCounter(gymnasium.make("CartPole-v1")))
        self.action_space = gymnasium.spaces.Box(-1, 1, (1,))

    def action(self, action):
        return int(action[0] > 0)


options = {"enable_evaluation": False, "force_recompile": True, "TOTAL_STEP_LIMIT": 10**6}
module = PPO(Signed, force_blas=True, **options)  # without it, learning takes nearly thrice as long
compile_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
runs = []
for seed in SEEDS:
    FallCounter.falls, state, cpu_s, score, is_over = 0, module.State(seed), 0.0, 0, False
    while score < TARGET and not is_over:
        started_s = time.process_time()
        is_over = state.step()
        cpu_s += time.process_time() - started_s
        score = cartpole_score(lambda seen, state=state: int(state.action(seen)[0] > 0))
    runs.append({"cpu_s": cpu_s, "falls": FallCounter.falls, "score": score})
sample = np.zeros(4, np.float32)
decision_s = call_time_s(lambda: state.action(sample))
print(json.dumps({"runs": runs, "compile_s": compile_s, "decision_s": decision_s}))
