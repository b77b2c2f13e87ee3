"""Your own PID, or any transfer function, with the same limits, file and C as a learned policy."""

from scipy.signal import TransferFunction

from rigloop.controller import pid, state_space
from rigloop.firmware_export import verify
from rigloop.sim import evaluate, parse_task

task = parse_task("""
period_s = 0.01
duration_s = 4
signals = [{ name = "angle", unit = "rad", range = [-2, 2], limits = [-1.9, 1.9] }]
references = [{ name = "target", of = "angle", range = [-1, 1], hold_s = 2 }]
command = { name = "voltage", unit = "V", range = [-12, 12], safe = 0 }
cost.terms = [{ of = "angle", minus = "target", scale = 0.2 }, { of = "voltage", scale = 12 }]
plant = { model = "linear", states = ["angle", "speed"], A = [[0, 1], [0, -5]], B = [[0], [20]] }
""")
lead = TransferFunction([1.2, 10], [0.02, 1])  # from target - angle to the voltage

for name, policy in {
    "PID": pid(task.interface, kp=10, ki=2, kd=0.8),
    "lead": state_space(task.interface, lead),
}.items():
    cost = evaluate(policy, task, episodes=100).mean_cost
    print(f"{name}: mean cost {cost:.3f}, {verify(policy).mismatches} mismatches in C")
