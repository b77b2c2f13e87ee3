"""Q-learning on a growing batch: every step is kept, and learned from again and again.

It needs no model and no ranges, and few steps for a learner of its kind. See `docs/learners.md`.
"""

from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from ...interface import TOP_COUNT
from ...jit import Floats, FloatTable, IntTable, Random
from ...policy import (
    MAX_TABLES,
    Agent,
    Head,
    History,
    Outcomes,
    Policy,
    Status,
    Trace,
    check_size,
    counts_of,
    tables_holding,
)
from ...support import Count, Fraction, InputError, Model, Name, Number, Rising
from .._base import MAX_MEMORY_BYTES, Brief, DivergenceError, Learner, Round, Verdict
from .._grid import action_counts
from . import kernels
from .kernels import ACTION, COUNTS, STATUS
from .layout import MARKS, edges_at, indexes_of, marks_of, shapes_for, tables_of

_USUAL_LEVELS = 5
_ROUNDS = 300  # in the planned steps
# Early rounds are shorter, since each step then tells more.
_SHORTEST_ROUND_STEPS, _ROUND_FRACTION = 250, 0.03  # of the experience so far
_RANDOM_START = 0.05  # of the planned steps
_RANDOM_START_IN_SURVIVAL = 1000  # steps: more would only repeat the same short falls
_STAGES = 10  # the second half of them each end with a candidate
_FEWEST_EPISODES = 50
_UPDATES_PER_STEP = 10
_FEWEST_UPDATES, _MOST_PASSES = 10_000, 4  # after a round; over a small batch, to make those up
# Each goes from the first to the second over the planned steps.
_LEARNING_RATES, _RANDOM_FRACTIONS, _LONGEST_BURSTS = (0.2, 0.05), (0.3, 0.05), (50.0, 4.0)
_AVERAGED_ROUNDS = (2.0, 20.0)  # in the weights that are frozen
_LAYOUT_GROWTH, _LAST_LAYOUT = 1.5, 0.75  # of the experience between layouts; of the planned steps
_LAYOUT_SAMPLES = 100_000
# Fine tables would fit a small batch's accidents, so their rows grow with the experience.
_FIRST_ROWS, _FULL_SIZE_AT = 81, 0.3  # of a table; of the planned steps
_STREAK = 30  # of greedy episodes that nothing could better, after which it stops early
_MIN_ROWS = 16  # a cell and its shift, along each of four inputs
_KNEE_COSTS = 10  # in usual costs of a step
_SCALES = ("knee", "failure_value", "lowest_value")


class BatchSettings(Model):
    steps: Annotated[Count, Field(ge=3000)] = 300_000
    discount: Annotated[Fraction, Field(lt=1)] = 0.99
    inputs: Annotated[tuple[Name, ...], Field(min_length=1)] | None = None
    levels: Annotated[Rising[Number], Field(min_length=2, max_length=255)] | None = None
    tables: Annotated[Count, Field(le=MAX_TABLES)] = 32
    rows: Annotated[Count, Field(ge=_MIN_ROWS)] = 2200


class Batch(Learner):
    Settings = BatchSettings
    needs_inputs = True
    max_episodes = max_failures = 10**9

    def __init__(self, brief: Brief, settings: BatchSettings) -> None:
        self._interface = interface = brief.interface
        self._settings, self._seed = settings, brief.seed
        self._names = [*dict.fromkeys(settings.inputs or interface.default_inputs)]
        self._sources = [*map(interface.index, self._names)]
        self._actions = np.array(action_counts(brief.only_command, settings.levels, _USUAL_LEVELS))
        if len(self._actions) > 255:
            raise InputError("it chooses among at most 255 levels; list some under levels")
        shapes = shapes_for(len(self._names), settings.tables, settings.rows)
        self._longest_round_steps = settings.steps // _ROUNDS
        self._episode_steps = min(brief.episode_steps, settings.steps // _FEWEST_EPISODES)
        self._round_room = 4 * self._longest_round_steps + self._episode_steps + 1
        rows, room = sum(shape.rows for shape in shapes), settings.steps + self._round_room
        width = COUNTS + len(interface.names)
        check_size(rows * len(self._actions))
        needed = 8 * rows * len(self._actions) + room * (8 * width + 8 + 4 * settings.tables)
        if needed > MAX_MEMORY_BYTES:
            raise InputError(
                f"it would need {needed >> 20:,} MiB, and the memory limit is "
                f"{MAX_MEMORY_BYTES >> 20} MiB; use fewer steps, tables or rows"
            )
        self.max_steps = 6 * settings.steps

        self._samples, self._costs = np.zeros((room, width), np.int64), np.zeros(room)
        self._rows = np.zeros((room, settings.tables), np.int32)
        self._average = np.zeros((rows, len(self._actions)), np.float32)
        self._kept = self._steps = self._laid_out_at = 0
        self._episodes = 1  # of the next round of practice
        self._trials_left = 0  # of a streak; 0 while it practises
        self._streak = _STREAK
        self._sweep = kernels.Sweep(
            random=Random(state=brief.seed),
            discount=settings.discount,
            values=np.zeros(len(self._actions)),
        )
        # It only has to sense and to send. The explorer reads its own weights.
        blank = tables_of([{0: (0,)}], self._names)
        self._program = Policy(interface, blank).program()
        self._lay_out(np.zeros((len(self._names), MARKS)), min(_FIRST_ROWS, settings.rows))

    def next_round(self) -> Round:
        explorer = self._explorer
        explorer.recorded = 0
        explorer.random.state = ~self._sweep.random.state ^ self._steps
        explorer.random_fraction = self._scheduled(_RANDOM_FRACTIONS) if self._laid_out_at else 1.0
        explorer.longest_burst = self._scheduled(_LONGEST_BURSTS)
        episodes = self._episodes
        if self._trials_left:
            explorer.random_fraction, episodes = 0.0, 1
        agent = Agent(kernels.observe, kernels.act, explorer.memory)
        return Round([agent], episodes, self._episode_steps * self._interface.period_s)

    def improve(self, outcomes: Sequence[Outcomes]) -> Verdict:
        explorer, stage = self._explorer, self._stage
        steps = max(int(outcomes[0].steps.sum()), 1)
        samples, costs = explorer.samples[: explorer.recorded], explorer.costs[: explorer.recorded]
        self._keep(samples, costs)
        self._steps += steps
        is_survival, was_trial = self._pays_for_survival(samples, costs), self._trials_left > 0
        if was_trial and is_survival and samples[-1, STATUS] == Status.OUT_OF_TIME:
            self._trials_left -= 1
            if self._trials_left:
                return Verdict.PRACTISE
            self._streak *= 2  # for if the check fails: there may be more to the task
            return Verdict.FINISHED
        self._trials_left = 0
        if not was_trial:
            episodes = len(outcomes[0])
            self._episodes = min(max(round(episodes * self._round_steps / steps), 1), 2 * episodes)
        is_enough = is_survival and self._steps >= _RANDOM_START_IN_SURVIVAL
        if not (self._laid_out_at or is_enough or self._progress >= _RANDOM_START):
            return Verdict.PRACTISE
        self._learn(steps if self._laid_out_at else self._kept)
        streak_end = self._steps + self._streak * self._episode_steps
        if is_survival and not was_trial and streak_end < self._settings.steps / 2:
            self._trials_left = self._streak
            self._explorer.weights[:] = self._average  # so the trials are of what would be frozen
        if self._stage == stage or self._stage < _STAGES // 2:
            return Verdict.PRACTISE
        is_last = self._stage // (_STAGES // 2) > max(stage // (_STAGES // 2), 1)
        return Verdict.FINISHED if is_last else Verdict.CANDIDATE

    def warm_start(self, traces: Sequence[Trace]) -> None:
        """The teacher's steps join the batch, each with the nearest action."""
        for trace in traces:
            sent = trace.commands[: self._episode_steps] / self._interface.command.counts.step
            samples = np.zeros((len(sent), self._samples.shape[1]), np.int64)
            samples[:, COUNTS:] = counts_of(self._interface, trace)[: len(sent)]
            samples[1:, ACTION] = np.abs(sent[:-1, np.newaxis] - self._actions).argmin(axis=1)
            samples[1:, STATUS] = Status.RUNNING
            self._keep(samples, np.roll(trace.costs[: len(sent)], 1))

    def freeze(self) -> Policy:
        layouts = tables_of(self._edges, self._names)
        rows = sum(table.row_count for table in layouts)
        average = self._average[:rows].astype(float)
        # Only differences between actions decide, so all 16 bits go to those.
        values = average.mean(axis=1, keepdims=True) - average
        values = np.rint(values * TOP_COUNT / (np.abs(values).max() or 1.0))
        head = Head(choices=tuple(self._actions.tolist()))
        tables = tables_holding(layouts, values)
        visited = np.zeros(rows, bool)
        visited[self._rows[: self._kept]] = True
        return Policy(self._interface, tables, head, history=History(visited=visited))

    def snapshot(self) -> dict[str, np.ndarray]:
        counters = self._kept, self._steps, self._laid_out_at, self._episodes
        return {
            "samples": self._samples.astype(np.int16),
            "costs": self._costs,
            "marks": self._marks,
            "weights": self._explorer.weights,
            "average": self._average,
            "counters": np.array(counters),
            "random_state": np.array(self._sweep.random.state),
            "scales": np.array([getattr(self._sweep, name) for name in _SCALES]),
            "origin": np.array(self._sweep.origin),
            "table_rows": np.array(self._table_rows),
            "trials": np.array([self._trials_left, self._streak]),
        }

    def upgraded(self, snapshot: Mapping[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Up to version 3, tables had their full size from the start."""
        then = {"origin": 0.0, "table_rows": self._settings.rows, "trials": [0, _STREAK]}
        return {name: np.array(value) for name, value in then.items()} | dict(snapshot)

    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        kept, self._steps, self._laid_out_at, self._episodes = snapshot["counters"].tolist()
        self._trials_left, self._streak = snapshot["trials"].tolist()
        actions, table_rows = snapshot["samples"][:, ACTION], int(snapshot["table_rows"])
        if not (
            all(np.isfinite(array).all() for array in snapshot.values())
            and 0 <= kept <= len(self._costs)
            and 0 <= actions.min() <= actions.max() < len(self._actions)
            and _MIN_ROWS <= table_rows <= self._settings.rows
            and 0 <= self._trials_left <= self._streak
        ):
            raise InputError("its batch is damaged")
        self._samples[:], self._costs[:], self._kept = snapshot["samples"], snapshot["costs"], kept
        self._lay_out(snapshot["marks"], table_rows)
        self._explorer.weights[:], self._average[:] = snapshot["weights"], snapshot["average"]
        self._sweep.random.state = int(snapshot["random_state"])
        self._sweep.origin = float(snapshot["origin"])
        for name, value in zip(_SCALES, snapshot["scales"].tolist(), strict=True):
            setattr(self._sweep, name, value)

    @property
    def _stage(self) -> int:
        return _STAGES * self._steps // self._settings.steps

    @property
    def _progress(self) -> float:
        """From 0 to 1 over the planned steps. After a missed goal, the second half repeats."""
        progress = self._steps / self._settings.steps
        return progress if progress < 1 else 0.5 + progress % 0.5

    @property
    def _round_steps(self) -> float:
        wanted = max(_SHORTEST_ROUND_STEPS, _ROUND_FRACTION * self._steps)
        return min(wanted, self._longest_round_steps)

    def _pays_for_survival(self, samples: IntTable, costs: Floats) -> bool:
        """Whether each step that was survived earned the highest reward ever seen.

        An episode that runs its full time then cannot be bettered.
        """
        status, lowest = samples[:, STATUS], self._sweep.lowest_value
        survived = costs[(status == Status.RUNNING) | (status == Status.OUT_OF_TIME)]
        lasting = survived / (1 - self._settings.discount)
        return lowest < 0 and len(lasting) > 0 and bool((lasting == lowest).all())

    def _scheduled(self, ends: tuple[float, float]) -> float:
        return ends[0] * (ends[1] / ends[0]) ** self._progress

    def _keep(self, samples: IntTable, costs: np.ndarray) -> None:
        """When the batch is full, the early half stays: it knows what poor actions lead to."""
        if self._kept + len(costs) > len(self._costs):
            start, dropped = self._kept // 2, max(self._kept // 8, len(costs))
            self._kept -= dropped
            for array in (self._samples, self._costs, self._rows):
                array[start : self._kept] = array[start + dropped : self._kept + dropped]
            self._samples[start, STATUS] = Status.FIRST
        new = slice(self._kept, self._kept + len(costs))
        self._samples[new], self._costs[new], self._kept = samples, costs, new.stop
        kernels.find_rows(self._explorer, self._samples[new], self._rows[new])
        sweep, lasting = self._sweep, costs / (1 - self._settings.discount)
        sweep.failure_value = lasting.max(initial=sweep.failure_value)
        sweep.lowest_value = lasting.min(initial=sweep.lowest_value)

    def _learn(self, new_steps: int) -> None:
        if self._steps >= _LAYOUT_GROWTH * self._laid_out_at and self._progress < _LAST_LAYOUT:
            self._follow_experience()
        fewest = min(_FEWEST_UPDATES, _MOST_PASSES * self._kept)
        updates = max(_UPDATES_PER_STEP * new_steps, fewest)
        kept, weights = slice(self._kept), self._explorer.weights
        self._sweep.learning_rate = self._scheduled(_LEARNING_RATES)
        batch = self._samples[kept], self._costs[kept], self._rows[kept]
        kernels.sweep(self._sweep, weights, *batch, updates)
        if not np.isfinite(weights).all():
            raise DivergenceError("its values grew without bound; lower discount")
        self._average += (weights - self._average) / self._scheduled(_AVERAGED_ROUNDS)

    def _follow_experience(self) -> None:
        """Lay the tables out anew, and teach them what the old ones knew."""
        rng, sweep = np.random.default_rng([self._seed, self._steps]), self._sweep
        chosen = rng.integers(self._kept, size=min(2 * self._kept, _LAYOUT_SAMPLES))
        sizes = np.abs(self._costs[self._kept // 2 : self._kept])
        knee = _KNEE_COSTS * float(np.median(sizes[sizes > 0])) if sizes.any() else sweep.knee
        # Rare large costs among tiny ones would be squashed too hard, and so forgiven.
        knee = max(knee, 1e-3 * float(sizes.mean()))
        # Reward centring. Without it, a steady reward makes whatever was tried most look best.
        usual = float(np.median(self._costs[self._kept // 2 : self._kept]))
        origin = min(usual, 0.0) / (1 - self._settings.discount)
        known = np.zeros((len(chosen), len(self._actions)))
        if self._laid_out_at:
            kernels.read_all(sweep, self._average, self._rows[chosen], knee, origin, known)
        most_rows = self._settings.rows
        rows = min(max(int(most_rows * self._progress / _FULL_SIZE_AT), _FIRST_ROWS), most_rows)
        self._lay_out(marks_of(self._samples[chosen, COUNTS:][:, self._sources]), rows)
        for _ in range(2):
            kernels.imitate(self._explorer.weights, self._rows[chosen], known, sweep.values)
        self._average[:] = self._explorer.weights
        self._laid_out_at, sweep.knee, sweep.origin = self._steps, knee, origin

    def _lay_out(self, marks: FloatTable, table_rows: int) -> None:
        shapes = shapes_for(len(self._names), self._settings.tables, table_rows)
        self._marks, self._table_rows, self._edges = marks, table_rows, edges_at(shapes, marks)
        self._explorer = kernels.Explorer(
            program=self._program,
            indexes=indexes_of(self._edges, self._sources),
            actions=self._actions,
            weights=np.zeros_like(self._average),
            values=np.zeros(len(self._actions)),
            here=self._rows[:1],
            random=Random(),
            samples=np.zeros((self._round_room, self._samples.shape[1]), np.int64),
            costs=np.zeros(self._round_room),
        )
        kernels.find_rows(self._explorer, self._samples[: self._kept], self._rows)


LEARNER = Batch
