"""What the learner asks of each kind of model: the next experiment, and a policy."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import Field

from ...policy import Policy
from ...support import Count, Fraction, Model, Whole
from .._base import Homing, Verdict

KEPT_STEPS = 20_000  # the newest
SHORTEST_EPISODE = 20  # steps
_AFTER_FORGETTING = 0.7  # of the steps that are kept


class ModelSettings(Model):
    steps: Annotated[Count, Field(le=KEPT_STEPS)] | None = None
    episode_steps: Annotated[Count, Field(ge=SHORTEST_EPISODE, le=KEPT_STEPS)] | None = None
    dither: Annotated[Fraction, Field(gt=0)] = 0.33
    max_delay_samples: Annotated[Whole, Field(ge=0, le=16)] = 3


class Experiment(NamedTuple):
    policy: Policy
    steps: int
    dither: float = 0.0  # a fraction of half of each command's range
    pace: int = 1  # stretches the dither


class Counters(NamedTuple):
    """All that a checkpoint holds of a method, beside its recordings."""

    pace: int = 1
    planned_episodes: int = 0
    steps_since_check: int = 0


class WrongModelError(Exception):
    """The recordings show that the machine is not of this kind."""


class Method(ABC):
    """A recording has a row for each step: the sample, then the commands."""

    max_steps: int | None = None  # of all experience, if it does not give up by itself
    tolerates_gaps = False  # in a recording, where a sample was lost

    @property
    @abstractmethod
    def recordings(self) -> Sequence[np.ndarray]: ...

    @property
    @abstractmethod
    def counters(self) -> Counters: ...

    @abstractmethod
    def prepare_for_rig(self, exploration: Sequence[float], guide: Policy | None) -> None: ...

    @abstractmethod
    def next_experiment(self) -> Experiment: ...

    @abstractmethod
    def improve(self, recording: np.ndarray, fell: bool) -> Verdict:
        """Raises WrongModelError or InfeasibleError."""

    @abstractmethod
    def warm_start(self, recordings: Sequence[np.ndarray]) -> None:
        """Raises WrongModelError."""

    @abstractmethod
    def restore(self, recordings: Sequence[np.ndarray], counters: Counters) -> None: ...

    @abstractmethod
    def freeze(self) -> Policy: ...

    def homing(self) -> Homing | None:
        return None


def newest(recordings: Sequence[np.ndarray]) -> tuple[np.ndarray, ...]:
    """All, or if they are too many, so few that the next episodes need no fit of their own."""
    steps_from = np.cumsum([len(rows) for rows in recordings[::-1]])
    if not len(recordings) or steps_from[-1] <= KEPT_STEPS:
        return (*recordings,)
    kept = max(int((steps_from <= _AFTER_FORGETTING * KEPT_STEPS).sum()), 1)
    return (*recordings[-kept:],)
