"""Q-learning: each action's value is trained on its cost plus the next state's best value."""

from ._base import Brief
from ._tiles import Rule, TileLearner, TileSettings


class QLearning(TileLearner):
    Settings = TileSettings

    def __init__(self, brief: Brief, settings: TileSettings) -> None:
        super().__init__(brief, settings, Rule.ADVANTAGE, stretch=1.0)


LEARNER = QLearning
