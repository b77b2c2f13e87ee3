"""Learn the pendulum, measure it, and export it as verified C."""

from rigloop.controller import Policy
from rigloop.firmware_export import export, verify
from rigloop.sim import evaluate, load_task, train

training = train(load_task("pendulum"), "pod", seed=1, output="balance.policy")
if not training.learned:
    raise SystemExit(f"did not learn: {training.shortfall}")
print(f"learned after {training.failures} failures")

policy = Policy.load("balance.policy")
evaluation = evaluate(policy, episodes=200)
print(f"{evaluation.failures} of {evaluation.episodes} fresh releases fell")

# The same two calls as in C.
policy.reset()
print("force at 0.02 rad:", policy.step([0.02, 0.0]), "N")
print("force beyond the limit:", policy.step([0.2, 0.0]), "N; latched:", policy.latched)

export(policy, "balance.h")
result = verify(policy, header="balance.h")
print(f"{result.mismatches} mismatches in {result.probes} probes")
