"""From a filter's matrices to a C program that tracks, and wakes its GPS only when that pays."""

import subprocess
from pathlib import Path

from rigloop.firmware_export import export
from rigloop.sim import evaluate, load_task, train

folder = Path(__file__).with_name("gps_tracker")
task = load_task(folder / "gps.toml")
policy = train(task).policy
evaluation = evaluate(policy)
for name, outcomes in evaluation.rivals.items():
    print(f"{name} baseline: {outcomes.cost.mean():.1f}")
print(evaluation.verdict)

export(policy, "gps.h")
subprocess.run(["cc", "-O2", "-I.", folder / "tracker.c", "-lm", "-o", "tracker"], check=True)
in_c = subprocess.check_output(["./tracker"], text=True)
print(f"In C: {in_c}", end="")

# The C program's cost is of true errors. Python's is of the errors that the filter expects.
assert abs(float(in_c.split()[-1]) / evaluation.mean_cost - 1) < 0.05
assert evaluation.mean_cost < 0.85 * evaluation.rivals["Fixed-period"].cost.mean()
