"""Task files for plants that users bring, written into a test's own folder."""

import shutil
import textwrap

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
