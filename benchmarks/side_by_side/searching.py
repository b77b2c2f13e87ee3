"""The rounds of `search`, against scalar C under a policy of its candidates' shape."""

import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from rigloop import sim

from .jobs import SHORT_S, on_cores, step_times_s
from .scalar_c import ScalarC, UnprintableError
from .table import faster, in_each, unmeasured


class _EnoughError(Exception):
    pass


def _rounds(task, seed, most_s, clock):
    """The seconds and steps from the end of a training's first round to the end of its last."""
    marks = []

    def note(update):
        if not update.checking:
            marks.append((clock(), update.steps))
        if update.checking or marks[-1][0] - marks[0][0] >= most_s:
            raise _EnoughError

    with suppress(_EnoughError):
        sim.train(task, "search", seed, on_progress=note)
    return np.subtract(marks[-1], marks[0])


def searching(task, clock=time.process_time):
    """A job whose size is in seconds. It trains with one seed after another until they are up."""

    def job(length_s):
        total, seeds = np.zeros(2), count()
        while total[0] < length_s:
            total += _rounds(task, next(seeds), length_s - total[0], clock)
        return total

    return job


def candidate(task):
    """What a search ends with; or if it keeps the LQG, that with corrections that it might try."""
    training = sim.train(task, "search")
    assert training.learned, training.shortfall
    if not training.kept_warm_start:
        return training.policy
    space = task.new_learner("search", 0, task.baseline.policy)._space
    return space.policy(0.1 * np.random.default_rng(0).standard_normal(space.weight_count))


def rows(bench):
    for name in bench.tasks:
        work = f"A step of `search` on `{Path(name).stem}`"
        try:
            rival = ScalarC(name, bench.new_folder())
            with on_cores(1):
                rival.build(candidate(rival.task))  # which also compiles all that rigloop needs
        except UnprintableError as error:
            yield unmeasured(work, f"No C for `{error}`")
            continue
        theirs_s = step_times_s(rival.job, [SHORT_S])
        ours_s = step_times_s(searching(rival.task), bench.lengths_s, size=1)
        yield from in_each(faster, work, ours_s, "Scalar C", theirs_s, 8)
