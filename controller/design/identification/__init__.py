"""Black-box identification by the prediction-error method, from episodes in open or closed loop.

It finds the order, the hidden states, the delays, dry friction, the noise, and how the machine
differs from one episode to the next. See `docs/model.md`.
"""

from .canonical_form import Dynamics
from .recordings import Recording
from .selection import IdentifiedModel, identify

__all__ = ["Dynamics", "IdentifiedModel", "Recording", "identify"]
