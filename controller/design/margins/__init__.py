"""The gain, phase and delay margins of an integer policy around a linear plant.

`differentiation` finds the policy's slopes, `operating_point` closes the loop where it comes to
rest, and `crossovers` reads the margins off that loop's frequency response.
"""

from .crossovers import Crossover, LoopMargins, loop_margins
from .feedback import FeedbackLoop
from .operating_point import linearise_loop

__all__ = ["Crossover", "FeedbackLoop", "LoopMargins", "linearise_loop", "loop_margins"]
