"""The pendulum's loops in rigloop and in plain C. Both must give the same steps and cost."""

import subprocess
import time
from pathlib import Path

import pytest

from rigloop import sim
from rigloop.controller.agent import frozen_agent
from rigloop.controller.learners.pod.kernels import Counts

EPISODES, REPEATS = 300, 7


class Loops:
    def __init__(self, folder):
        self._task = task = sim.load_task("pendulum")
        self._policy = sim.train(task, "pod").policy
        (folder / "task.h").write_text(self._header())
        self._program, source = folder / "loops", Path(__file__).with_name("peers") / "loops.c"
        subprocess.run(["gcc", "-O2", "-I", folder, source, "-o", self._program, "-lm"], check=True)

    def step_times_s(self, kind):
        """Ours and C's: the least CPU time of several runs, taken in turn."""
        ours, theirs = [], []
        for _ in range(REPEATS):
            world = self._task.world(0)
            agent = frozen_agent(self._policy) if kind == "frozen" else self._learner(kind).agent
            run = world.measure_here if kind == "frozen" else world.run
            started_s = time.process_time()
            outcomes = run(agent, EPISODES)
            ours.append((time.process_time() - started_s) / outcomes.steps.sum())
            printed = subprocess.check_output([self._program, kind, str(EPISODES)])
            steps, cost, took_s = map(float, printed.split())
            theirs.append(took_s / steps)
            assert (steps, cost) == (outcomes.steps.sum(), pytest.approx(outcomes.cost.sum(), 1e-9))
        return min(ours), min(theirs)

    def _learner(self, name):
        return self._task.new_learner(name, 0)

    def _header(self):
        task, tiles = self._task, self._learner("sarsa").tiles
        plant, parameters = task.parameters().nominal, task.parameters()
        pod, rules = Counts.at(self._learner("pod").agent.memory), task.world(0).rules
        start = parameters.spreads["start_angle_rad"].between
        numbers = {
            "CART_MASS": plant["cart_mass_kg"],
            "POLE_MASS": plant["pole_mass_kg"],
            "LENGTH": plant["hinge_to_centre_m"],
            "INERTIA_PER_MASS": plant["inertia_per_mass_m2"],
            "DAMPING": plant["damping_n_s_per_m"],
            "GRAVITY": plant["gravity_m_s2"],
            "PERIOD": task.interface.period_s,
            "FORCE": task.interface.command.levels[1],
            "START_LOW": start[0],
            "START_HIGH": start[1],
            "LIMIT": task.interface.signals[0].allowed[1],
            "PER_SCALE": rules.terms[0].per_scale,
            "MAX_STEPS": rules.max_steps,
            "SEED": rules.seed,
            "SLOTS": pod.successors.shape[1],
            "LAYERS": tiles.layers,
            "TRACE_STEPS": len(tiles.waiting_targets),
        }
        for name in ("learning_rate", "exploration", "discount", "trace_decay", "horizon"):
            numbers[name.upper()] = getattr(tiles, name)
        arrays = {"FROZEN": self._policy.tables[0].values.ravel().tolist()}
        for place, signal in enumerate(pod.program.signals):
            ours, tiled = (
                pod.grid.axes[place],
                [table.axes[place] for table in tiles.program.tables],
            )
            scale = task.interface.signals[place].counts
            numbers |= {f"LOW_{place}": signal.low, f"PER_UNIT_{place}": signal.counts_per_unit}
            numbers |= {f"POD_{key.upper()}_{place}": getattr(ours, key) for key in AXIS_KEYS}
            numbers |= {f"TILE_{key.upper()}_{place}": getattr(tiled[0], key) for key in AXIS_KEYS}
            numbers[f"MIRROR_{place}"] = scale.doubled_zero
            arrays[f"TILE_STARTS_{place}"] = [axis.start for axis in tiled]
        lines = [f"#define {name} ({value!r})" for name, value in numbers.items()]
        for name, values in arrays.items():
            lines.append(f"static const int {name}[] = {{{', '.join(map(str, values))}}};")
        return "\n".join(lines) + "\n"


AXIS_KEYS = ("start", "width", "size")
