"""The offset of the default imbalance method's log odds from the calculator's, as a function of the design.

The method trades its null's width against technical overdispersion and the depth shift, which has no closed
form. A network with one hidden layer emulates the result. ``validation.imbalance_power_fit`` fits it.
"""

import json
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from birdbin.numerics.arrays import Floats

CALIBRATION_PATH = Path(__file__).with_suffix(".json")
MAX_OFFSET = 4.0


class Calibration(NamedTuple):
    """The network's parameters.

    Attributes
    ----------
    low, high
        The range of each feature in training. Features are clipped to it, so nothing is extrapolated.
    hidden_weights
        Shape ``(feature_count + 1, unit_count)``. The last row holds the biases.
    output_weights
        The weights of the hidden units, and then of the inputs.
    """

    low: Floats
    high: Floats
    hidden_weights: Floats
    output_weights: Floats

    def compute_inputs(self, features: Floats) -> Floats:
        """Scale `features`, of shape ``(..., feature_count)``, to [−2, 2], and append a constant 1."""
        scaled = 4 * ((features - self.low) / (self.high - self.low)).clip(0, 1) - 2
        return np.concatenate([scaled, np.ones_like(scaled[..., :1])], axis=-1)

    def compute_activations(self, inputs: Floats) -> Floats:
        """Return the values that `output_weights` multiplies."""
        return np.concatenate([np.tanh(inputs @ self.hidden_weights), inputs], axis=-1)

    def compute_offset(self, features: Floats) -> Floats:
        """Return the offset in log odds, with shape ``features.shape[:-1]``."""
        offset = self.compute_activations(self.compute_inputs(features)) @ self.output_weights
        return np.asarray(offset).clip(-MAX_OFFSET, MAX_OFFSET)


@cache
def load_calibration() -> Calibration:
    """Read the fitted parameters from `CALIBRATION_PATH`."""
    return Calibration(**{name: np.array(x) for name, x in json.loads(CALIBRATION_PATH.read_bytes()).items()})
