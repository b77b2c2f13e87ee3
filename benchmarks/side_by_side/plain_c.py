"""The pendulum's loops in rigloop and in plain C. Both must give the same steps and cost."""

import math
import subprocess
from pathlib import Path

from rigloop import sim
from rigloop.controller.learners.pod.kernels import Counts
from rigloop.controller.policy import frozen_agent

from .stepping import run_long, step_time_s
from .table import within

EPISODES, REPEATS = 300, 9
AXIS_KEYS = ("start", "width", "size")


class Loops:
    def __init__(self, folder):
        self._task = task = sim.load_task("pendulum")
        self._policy = sim.train(task, "pod").policy
        (folder / "task.h").write_text(self._header())
        self._program, source = folder / "loops", Path(__file__).with_name("peers") / "loops.c"
        subprocess.run(["gcc", "-O2", "-I", folder, source, "-o", self._program, "-lm"], check=True)

    def rows(self, kind, work):
        simulator = self._task.simulator(0)

        def new_agent():
            return frozen_agent(self._policy) if kind == "frozen" else self._learner(kind).agent

        usual_s = step_time_s(simulator, new_agent, 50, repeats=5)
        run_long(simulator, new_agent())
        outcomes, ours, theirs = simulator.run(new_agent(), EPISODES), [], []
        for _ in range(REPEATS):
            ours.append(step_time_s(simulator, new_agent, EPISODES, repeats=1))
            printed = subprocess.check_output([self._program, kind, str(EPISODES)])
            steps, cost, took_s = map(float, printed.split())
            theirs.append(took_s / steps)
            assert steps == outcomes.steps.sum()
            assert math.isclose(cost, outcomes.cost.sum(), rel_tol=1e-9)
        yield within(work, min(ours), "Plain C", min(theirs), 1.25)
        yield within("In a short job", usual_s, "The same", min(theirs))

    def _learner(self, name):
        return self._task.new_learner(name, 0)

    def _header(self):
        task, tiles = self._task, self._learner("sarsa").tiles
        plant, parameters = task.parameters().nominal, task.parameters()
        pod, episode = Counts.at(self._learner("pod").agent.memory), task.simulator(0).episode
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
            "PER_SCALE": episode.terms[0].per_scale,
            "MAX_STEPS": episode.max_steps,
            "SEED": episode.seed,
            "SLOTS": pod.successors.shape[1],
            "LAYERS": tiles.layers,
            "TRACE_STEPS": len(tiles.waiting_targets),
        }
        for name in ("learning_rate", "exploration", "discount", "trace_decay", "horizon"):
            numbers[name.upper()] = getattr(tiles, name)
        arrays = {"FROZEN": self._policy.tables[0].values.ravel().tolist()}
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


def rows(folder):
    loops = Loops(folder)
    yield from loops.rows("frozen", "A step of a frozen policy on `pendulum`")
    yield from loops.rows("pod", "A step of POD")
    yield from loops.rows("sarsa", "A step of SARSA(λ)")
