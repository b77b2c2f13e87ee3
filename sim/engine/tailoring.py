"""The episode loop, compiled once more for the very sizes and constants of a long job.

The usual loop reads every length, offset and `Final` field from memory, so that one cached copy
serves all tasks. Here the same source gets those as constants, which the compiler folds and
unrolls. No arithmetic changes, so the results are the same.
"""

import hashlib
import threading
from collections.abc import Callable
from pathlib import Path
from types import FunctionType
from typing import Any

import numpy as np

from ...controller.jit import Bytes, FloatTable, Struct, entry_point, kernel, with_constants
from ...controller.policy import Agent
from .episode import Episode
from .loop import preview, run_episodes
from .plant import Reset, Step

STEPS_WORTH_COMPILING = 100_000_000  # in this many, it wins back the seconds that it takes
STEPS_WORTH_A_LOOK = 1_000_000  # for one that an earlier run has cached
_MAX_BYTES = 10**6  # Numba takes no larger array for a constant
_MAX_CUTS = 16  # of one kind; a learner whose tables keep moving gets no more

# Each tailored copy of `_tailored` has its own.
_LOOP: Any = None
_OBSERVE: Any = None
_ACT: Any = None
_AGENT: Any = None
_EPISODE: Any = None


def _tailored(
    reset: Reset,
    step: Step,
    plant: Bytes,
    agent: Bytes,
    episode: Bytes,
    first_episode: int,
    results: FloatTable,
) -> None:
    trace = results[:0]
    ours, theirs = with_constants(agent, _AGENT), with_constants(episode, _EPISODE)
    _LOOP(reset, step, plant, _OBSERVE, _ACT, ours, 0, theirs, plant, first_episode, results, trace)


def _with_globals(function: Any, names: dict[str, Any]) -> Any:
    copy = FunctionType(function.__code__, function.__globals__ | names)
    copy.__annotations__ = function.__annotations__
    return copy


def _afresh(loop: Any, **names: Any) -> Any:
    """The usual one takes only pointers to an agent's kernels, which cannot be inlined."""
    return kernel(_with_globals(loop.py_func, names), is_cached=False)


class _Constants:
    def __init__(self, struct: Struct) -> None:
        self._places = np.flatnonzero(struct.fixed_slots())
        self._values = struct.memory.view(np.int64)[self._places]
        self.memory = np.zeros_like(struct.memory)
        self.memory.view(np.int64)[self._places] = self._values

    def hold_for(self, memory: Bytes) -> bool:
        return memory.view(np.int64)[self._places].tobytes() == self._values.tobytes()


class _Cut:
    """The loop for one agent's and one task's constants."""

    def __init__(self, agent: Agent, layout: type[Struct], episode: Episode) -> None:
        self.steps = 0
        self._agent, self._episode = _Constants(layout.at(agent.memory)), _Constants(episode)
        names = {
            "_LOOP": _afresh(run_episodes, preview=_afresh(preview)),
            "_OBSERVE": agent.observe,
            "_ACT": agent.act,
            "_AGENT": self._agent.memory,
            "_EPISODE": self._episode.memory,
        }
        function = _with_globals(_tailored, names)
        # Numba names a function's cache after it, and knows nothing of its globals.
        digest = hashlib.sha256(self._agent.memory.tobytes() + self._episode.memory.tobytes())
        for side in (agent.observe, agent.act):
            digest.update(f"{side.__module__}.{side.__name__}".encode())
        function.__qualname__ = f"tailored_{digest.hexdigest()[:24]}"
        self._loop: Any = kernel(function)
        folder = self._loop.stats.cache_path
        self._is_cached = folder and any(Path(folder).glob(f"*{function.__qualname__}*.nbi"))

    def fits(self, agent: Agent, episode: Episode) -> bool:
        return self._agent.hold_for(agent.memory) and self._episode.hold_for(episode.memory)

    @property
    def loop(self) -> Callable[..., None] | None:
        is_worth_it = self._is_cached or self.steps >= STEPS_WORTH_COMPILING
        return entry_point(self._loop) if is_worth_it else None


class Tailor:
    """Counts the steps that each kind of job has run, and has a loop for those that run long."""

    def __init__(self) -> None:
        self._steps: dict[object, int] = {}
        self._cuts: dict[object, list[_Cut]] = {}
        self._lock = threading.Lock()

    def loop_for(self, agent: Agent, episode: Episode) -> Callable[..., None] | None:
        cut = self._cut(agent, episode)
        return cut and cut.loop

    def count(self, agent: Agent, episode: Episode, steps: int) -> None:
        if cut := self._cut(agent, episode):
            cut.steps += steps
        elif not agent.previews and max(agent.memory.size, episode.memory.size) <= _MAX_BYTES:
            kind = _kind(agent, episode)
            self._steps[kind] = self._steps.get(kind, 0) + steps

    def _cut(self, agent: Agent, episode: Episode) -> _Cut | None:
        kind = _kind(agent, episode)
        if agent.layout is None or self._steps.get(kind, 0) < STEPS_WORTH_A_LOOK:
            return None
        with self._lock:
            cuts = self._cuts.setdefault(kind, [])
            found = next((cut for cut in cuts if cut.fits(agent, episode)), None)
            if found is None and len(cuts) < _MAX_CUTS:
                cuts.append(found := _Cut(agent, agent.layout, episode))
            return found


def _kind(agent: Agent, episode: Episode) -> object:
    return agent.observe, agent.act, agent.previews, agent.memory.size, episode.memory.size


TAILOR = Tailor()
