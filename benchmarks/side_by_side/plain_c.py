"""POD and SARSA(λ) on `pendulum`, in rigloop and in plain C."""

import subprocess
import time

import numpy as np

from rigloop import sim
from rigloop.controller.learners.pod.kernels import Counts

from .jobs import SEED, SHORT_S, on_cores, size_for, step_times_s
from .table import HERE, in_each, within

AXIS_KEYS = ("start", "width", "size")
EXACT_STEPS = 150  # in a longer episode, the last bit of a sine may grow enough to change a choice


class Loops:
    def __init__(self, folder):
        self._task = sim.load_task("pendulum")
        (folder / "task.h").write_text(self._header())
        self._program, source = folder / "loops", HERE / "peers/loops.c"
        subprocess.run(["gcc", "-O2", "-I", folder, source, "-o", self._program, "-lm"], check=True)

    def rows(self, kind, work, lengths_s):
        simulator = self._task.simulator(0)

        def ours(episodes):
            agent, started_s = self._learner(kind).agent, time.process_time()
            outcomes = simulator.run(agent, episodes)
            return time.process_time() - started_s, outcomes.steps.sum(), outcomes.cost.sum()

        def theirs(episodes):
            printed = subprocess.check_output([self._program, kind, str(episodes)])
            steps, cost, took_s = map(float, printed.split())
            return took_s, steps, cost

        with on_cores(1):
            size = size_for(lambda episodes: ours(episodes)[:2], SHORT_S)
            early = np.argmax(simulator.run(self._learner(kind).agent, size).steps > EXACT_STEPS)
            assert early > 0
            assert np.allclose(ours(early)[1:], theirs(early)[1:], rtol=1e-6)
            assert np.allclose(ours(size)[1:], theirs(size)[1:], rtol=0.05)
        ours_s = step_times_s(lambda episodes: ours(episodes)[:2], lengths_s, size)
        theirs_s = step_times_s(lambda episodes: theirs(episodes)[:2], lengths_s, size)
        yield from in_each(within, work, ours_s, "Plain C", theirs_s, 1.2)

    def _learner(self, name):
        return self._task.new_learner(name, 0)

    def _header(self):
        task, tiles = self._task, self._learner("sarsa").tiles
        plant, parameters = task.parameters().nominal, task.parameters()
        pod = Counts.at(self._learner("pod").agent.memory)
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
            "PER_SCALE": 1 / task.file.cost.terms[0].scale,
            "MAX_STEPS": task.file.episode_steps,
            "SEED": SEED,
            "SLOTS": pod.successors.shape[1],
            "LAYERS": tiles.layers,
            "TRACE_STEPS": len(tiles.waiting_targets),
        }
        for name in ("learning_rate", "exploration", "discount", "trace_decay", "horizon"):
            numbers[name.upper()] = getattr(tiles, name)
        arrays = {}
        for place, signal in enumerate(pod.program.quantisers):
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


def rows(bench):
    loops = Loops(bench.new_folder())
    yield from loops.rows("pod", "A step of POD", bench.lengths_s)
    yield from loops.rows("sarsa", "A step of SARSA(λ)", bench.lengths_s)
