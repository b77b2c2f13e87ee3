"""Small machines that between them have several commands, references and an angle that wraps.

Each is a short task, which `machine(name, folder)` writes beside its equations.
"""

from rigloop.sim import load_task

TURNTABLE = """
period_s = 0.01
duration_s = 4
imperfections = { bearing.step = 0.001, torque.delay_samples = 1 }
signals = [{ name = "bearing", unit = "rad", wrap = 6.283185307 }]
references = [{ name = "target", of = "bearing", range = [-3.141593, 3.141593], hold_s = 2 }]
command = { name = "torque", unit = "N m", range = [-2, 2], safe = 0 }
cost.terms = [{ of = "bearing", minus = "target", scale = 0.5 }, { of = "torque", scale = 2 }]

[plant]
model = "python"
derivatives = "turntable.py:derivatives"
states = ["bearing", "speed"]
inertia = { between = [0.04, 0.05] }
start_bearing = { between = [-3.1, 3.1] }
"""
TANKS = """
period_s = 0.5
duration_s = 200
imperfections = { left.noise = 0.001, right.noise = 0.001, pump_b.delay_samples = 2 }
signals = [
    { name = "left", unit = "m", range = [-0.1, 1.1], limits = [-0.05, 1] },
    { name = "right", unit = "m", range = [-0.1, 1.1], limits = [-0.05, 1] },
]
references = [
    { name = "left_target", of = "left", range = [0.35, 0.55], hold_s = 100 },
    { name = "right_target", of = "right", range = [0.35, 0.55], hold_s = 100 },
]
commands = [
    { name = "pump_a", unit = "%", range = [0, 100], safe = 0 },
    { name = "pump_b", unit = "V", range = [0, 12], safe = 0 },
]
cost.terms = [
    { of = "left", minus = "left_target", scale = 0.05 },
    { of = "right", minus = "right_target", scale = 0.05 },
]

[plant]
model = "python"
derivatives = "tanks.py:derivatives"
states = ["left", "right"]
leak = { between = [0.04, 0.06] }
start_left = 0.3
start_right = 0.3
"""
TWO_INTEGRATORS = """
period_s = 0.1
duration_s = 30
signals = [
    { name = "x", range = [-2, 2], limits = [-1, 1] },
    { name = "y", range = [-2, 2], limits = [-1, 1] },
]
commands = [
    { name = "u", range = [-30, 30], safe = 0 },
    { name = "v", range = [-30, 30], safe = 0 },
]
cost.terms = [{ of = "x" }, { of = "y" }]

[plant]
model = "linear"
A = [[0, 0], [0, 0]]
B = [[1, 0], [0, 1]]
start_x = 0.1
start_y = 0.1
"""
MACHINES = {
    "turntable": (
        TURNTABLE,
        "def derivatives(bearing, speed, torque, inertia):\n"
        "    return speed, (torque - 0.05 * speed) / inertia\n",
    ),
    "tanks": (
        TANKS,
        "def derivatives(left, right, pump_a, pump_b, leak):\n"
        "    across = 0.03 * (left - right)\n"
        "    return 6e-4 * pump_a - leak * left - across, 5e-3 * pump_b - leak * right + across\n",
    ),
}


def machine(name, folder):
    """Its task. The file is NAME.toml in the folder."""
    text, equations = MACHINES[name]
    (folder / f"{name}.py").write_text(equations)
    (folder / f"{name}.toml").write_text(text)
    return load_task(folder / f"{name}.toml")
