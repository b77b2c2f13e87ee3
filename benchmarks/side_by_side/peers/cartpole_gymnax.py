"""gymnax's CartPole-v1 under jit, vmap and scan, at its best batch size, on one thread.

It is `step_env`, without the automatic reset that makes `step` several times as slow.
"""

import json
import os
import time

os.environ["JAX_PLATFORMS"] = "cpu"
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1"

import gymnax
import jax

environment, settings = gymnax.make("CartPole-v1")


def episode(key):
    def step(carried, _):
        seen, state, score = carried
        action = (seen[2] + 0.25 * seen[3] > 0).astype(int)
        seen, state, reward, *_ = environment.step_env(key, state, action, settings)
        return (seen, state, score + reward), None

    start = *environment.reset_env(key, settings), 0.0
    return jax.lax.scan(step, start, length=settings.max_steps_in_episode)[0][2]


episodes = jax.jit(jax.vmap(episode))


def step_time_s(size, length_s):
    keys, steps = jax.random.split(jax.random.key(0), size), 0
    assert episodes(keys).mean() > 400  # it is compiled, and the rule balances the pole
    started_s = time.process_time()
    while (took_s := time.process_time() - started_s) < length_s:
        episodes(keys).block_until_ready()
        steps += size * settings.max_steps_in_episode
    return took_s / steps


best = min((16, 64, 256, 1024, 4096, 16384), key=lambda size: step_time_s(size, 0.1))
print(json.dumps({"size": best, "step_s": min(step_time_s(best, 1) for _ in range(2))}))
