"""`rigloop plant` as a rig that resets itself, in a process of its own."""

import re
from contextlib import contextmanager
from pathlib import Path

from rigloop.sim import load_task
from tests.helpers import edited_text, start_rigloop

CART, POLE = "{ between = [0.4, 0.6] }", "{ between = [0.16, 0.24] }"
FRICTION, OFFSET = "{ between = [0, 0.1] }", "{ between = [-0.008726646, 0.008726646] }"
# Masses, friction and delay that `cartpole` does not give.
UNKNOWN = (CART, "0.7", POLE, "0.28", FRICTION, "0.12", "delay_samples = 1", "delay_samples = 2")
HEAVY = (CART, "0.75", POLE, "0.2", FRICTION, "0.05", OFFSET, "0.002")
OTHER_PENDULUM = (
    *("cart_mass_kg = 0.5", "cart_mass_kg = 0.6"),
    *("pole_mass_kg = 0.2", "pole_mass_kg = 0.17\nfriction_n = 0.05"),
)
OTHER_CAR = (
    *("{ between = [1275, 1725] }", "1900", "{ between = [13.4112, 31.2928] }", "17.8816"),
    *("\ngrade_deg = 0", "\ngrade_deg = 4", "grade_step_deg = 10", "grade_step_deg = 0"),
)


def machine(name, *replacements, path="machine.toml"):
    Path(path).write_text(edited_text(name, *replacements))
    return load_task(path)


@contextmanager
def playing(*words, path="machine.toml"):
    """Yields its port."""
    with start_rigloop("plant", path, "--pty", "--self-reset", *words) as process:
        try:
            first_line = process.stderr.readline()
            assert "Playing" in first_line, first_line + process.stderr.read()
            yield re.search(r"/dev/\S+(?=,)", first_line)[0]
        finally:
            process.terminate()
            process.communicate(timeout=30)
