"""A user's own estimators, which the package knows nothing about."""

from dataclasses import dataclass

import numpy as np

from recsys_core import Estimator


@dataclass(frozen=True, kw_only=True)
class Root(Estimator):
    space = {"root": (1.0, 2.0, 4.0)}
    root: float = 2.0

    def weights(self, propensities):
        return propensities.inverse() ** (1 / self.root)


@dataclass(frozen=True, kw_only=True)
class Pinball(Estimator):
    """It has no curvature, and its least value is at a quantile."""

    quantile: float = 0.8

    def weights(self, propensities):
        return np.ones(len(propensities.train))

    def loss(self, batch):
        gap = batch.rating - batch.prediction
        return 2 * (gap * self.quantile).maximum(gap * (self.quantile - 1)).mean()
