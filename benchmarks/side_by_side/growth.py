"""Time and memory at ten times the usual job, with start-up taken off."""

import time

from rigloop import sim

from .commands import timed
from .features import write_pendulum_log
from .jobs import measuring, size_for
from .table import Row, lasting

USUAL_ROWS, MOST_TIME, MOST_MEMORY = 200_000, 11, 1.2


def _row(work, run, keeps_its_size=False):
    """`run(size)` for next to nothing, for the usual job, and for ten times that."""
    run(0)
    start_up, usual, tenfold = (min(run(size) for _ in range(3)) for size in (0, 1, 10))
    before_s, after_s = usual.wall_s - start_up.wall_s, tenfold.wall_s - start_up.wall_s
    growth, memory = after_s / before_s, tenfold.memory_mib / usual.memory_mib
    return Row(
        f"Ten times {work}",
        f"{lasting(after_s)}, {tenfold.memory_mib:.0f} MiB",
        f"The usual: {lasting(before_s)}, {usual.memory_mib:.0f} MiB",
        f"{growth:.2g} times as long",
        "About 10" + ", in the same memory" * keeps_its_size,
        growth <= MOST_TIME and (memory <= MOST_MEMORY or not keeps_its_size),
    )


def rows(bench):
    folder, pendulum = bench.new_folder(), sim.load_task("pendulum")
    timed("train", "pendulum", cwd=folder)
    episodes = size_for(measuring(pendulum.simulator(0), pendulum.baseline.agent), 1)

    def evaluate(size):
        return timed("eval", "pendulum.policy", "--episodes", episodes * size + 1, cwd=folder)

    def learn(size):
        cells = f"{{ cells = {round((150_000 * size) ** 0.5) or 12} }}"
        text = pendulum.text.replace("{ cells = 12 }", cells)
        (folder / "large.toml").write_text(text.replace("{ cells = 11 }", cells) + "successors = 2")
        usage = timed("train", "large.toml", "--max-episodes", 20, cwd=folder, status=1)
        # Timed in this process: the usual job is as short as the scatter of a start-up.
        task, started_s = sim.load_task(folder / "large.toml"), time.monotonic()
        sim.train(task, max_episodes=20, output=folder / "large.policy")
        return usage._replace(wall_s=time.monotonic() - started_s)

    def replay(size):
        write_pendulum_log(folder / "long.csv", USUAL_ROWS * size + 100)
        return timed("replay", "pendulum.policy", "long.csv", cwd=folder, status=1)

    yield _row("the episodes, in `eval`", evaluate, keeps_its_size=True)
    yield _row("the table, in `train` and its checkpoint", learn)
    yield _row("the log, in `replay`", replay)
