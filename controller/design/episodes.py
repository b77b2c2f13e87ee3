"""What a design needs of a simulation. `sim.engine` has the loop that provides it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ..jit import Bytes, Floats, Random, Struct
from ..policy import Agent, Outcomes

Reset = Callable[[Bytes, Random, Floats], None]
Step = Callable[[Bytes, Random, Floats, Floats], int]


class Plant(NamedTuple):
    """Two functions and the memory that they work in. Both fill `outputs`.

    `reset(memory, random, outputs)` starts an episode. `step(memory, random, commands, outputs)`
    holds the commands for one period and returns a Status. The loop itself checks limits and time.
    """

    reset: Reset
    step: Step
    memory: Bytes
    layout: type[Struct] | None = None  # of its memory; with it, the loop is specialised


class Episodes(Protocol):
    """Numbered episodes of one plant with one drive."""

    def run_each(self, agents: Sequence[Agent], episodes: int, first: int = 0) -> Outcomes:
        """The same ones for each of these, in their order. They must have one shape."""
        ...
