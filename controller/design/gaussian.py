"""The search distribution of the cross-entropy method."""

from dataclasses import dataclass

import numpy as np

from ..jit import Floats, FloatTable


@dataclass
class Gaussian:
    mean: Floats
    covariance: FloatTable

    def steps(self, random: np.random.Generator, count: int) -> FloatTable:
        """From the mean, in opposite pairs, which cancels much of the noise."""
        size = len(self.mean)
        root = np.linalg.cholesky(self.covariance + 1e-12 * np.eye(size))
        half = random.standard_normal((count // 2, size)) @ root.T
        return np.concatenate([half, -half])

    def move(self, elite: FloatTable, renewal: float) -> None:
        """Towards the best steps, which replace this fraction of the covariance.

        It is taken about the old mean, so that it stretches along a slope and does not stall on it.
        """
        self.covariance += renewal * (elite.T @ elite / len(elite) - self.covariance)
        self.mean += elite.mean(axis=0)
