"""What every learner is to the training loop."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from .agent import Agent
from .discovery import find_module
from .interface import Interface
from .outcomes import Outcomes
from .policy import Policy
from .schema import Model


class Learner(ABC):
    """Acts and observes through `agent`, and improves between episodes.

    A learner is one file in `learners/`, which gives it its name and sets `LEARNER` to its class.
    Its constructor raises InputError for settings that do not suit the interface.
    """

    Settings: ClassVar[type[Model]]
    agent: Agent

    @abstractmethod
    def __init__(self, interface: Interface, settings: Any, seed: int) -> None: ...

    @abstractmethod
    def improve(self, outcomes: Outcomes) -> bool:
        """Digest the episodes just run. True if a frozen policy is now worth checking."""

    @abstractmethod
    def freeze(self) -> Policy:
        """The best policy that is known now."""

    @abstractmethod
    def snapshot(self) -> dict[str, np.ndarray]:
        """All that has been learned. Users store it, so its names and meanings are a format."""

    @abstractmethod
    def restore(self, snapshot: Mapping[str, np.ndarray]) -> None:
        """Take up a snapshot whose names, shapes and types are those of this learner's own."""


def find_learner(name: str) -> type[Learner]:
    return find_module(f"{__package__}.learners", "learner", name).LEARNER
