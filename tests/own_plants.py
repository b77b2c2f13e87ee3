"""Task files for plants that users bring, written into a test's own folder."""

import shutil
import textwrap

import gymnasium
import numpy as np

from rigloop.sim import load_task
from tests.helpers import ROOT, edited

SPRING = """
def rates(position, velocity, force, mass_kg, stiffness=4.0):
    return velocity, (force - stiffness * position - 0.3 * velocity) / mass_kg
"""

SPRING_TASK = """
period_s = 0.05
duration_s = 5
signals = [
    { name = "position", unit = "m", range = [-4, 4], limits = [-3, 3] },
    { name = "velocity", unit = "m/s", range = [-8, 8] },
]
command = { name = "force", unit = "N", range = [-2, 2], safe = 0 }
cost.terms = [{ of = "position" }, { of = "force", weight = 0.1 }]
baseline.kind = "lqr"
goals = [{ episodes = 20, max_cost = 0.06 }]

[plant]
model = "python"
derivatives = "spring.py:rates"
states = ["position", "velocity"]
mass_kg = 0.5
start_position = { between = [-0.5, 0.5] }
"""

# The same machine, as replacements in that text.
AS_LINEAR = (
    '"python"',
    '"linear"',
    'derivatives = "spring.py:rates"',
    "A = [[0, 1], [-8, -0.6]]",
    "mass_kg = 0.5",
    "B = [0, 2]",
)
SPRING_A, SPRING_B = [[0, 1], [-8, -0.6]], [[0], [2]]


def write_spring(folder, source=SPRING, *replacements):
    (folder / "spring.py").write_text(textwrap.dedent(source).lstrip())
    (folder / "spring.toml").write_text(edited(SPRING_TASK, *replacements))
    return folder / "spring.toml"


def spring(folder, source=SPRING, *replacements):
    return load_task(write_spring(folder, source, *replacements))


def copy_example(name, folder):
    shutil.copytree(ROOT / "examples" / name, folder, dirs_exist_ok=True)
    return folder


def mean_reward(policy, name, episodes, first_seed=0):
    """In Gymnasium's own loop."""
    env, total = gymnasium.make(name), 0.0
    for episode in range(episodes):
        observation, _ = env.reset(seed=first_seed + episode)
        policy.reset()
        is_over = False
        while not is_over:
            command = policy.step(observation)
            action = int(command) if policy.interface.command.levels else np.float32([command])
            observation, reward, terminated, truncated, _ = env.step(action)
            total, is_over = total + reward, terminated or truncated
    return total / episodes
