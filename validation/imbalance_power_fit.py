"""Refit the calibration of the calculator's imbalance power. Needed after any change to the default method.

Run as `python -m validation.imbalance_power_fit [--designs N] [--seed N]`. It overwrites the fitted
parameters; `validation.power` then measures them on other designs.
"""

import argparse
import json
from collections.abc import Iterator
from itertools import islice

import numpy as np
from scipy.optimize import minimize
from scipy.special import ndtri

from birdbin.models.npbin.adaptive.fitting import fit
from birdbin.options.imbalance import ImbalanceTest
from birdbin.planning.imbalance_calibration import CALIBRATION_PATH, MAX_OFFSET, Calibration
from birdbin.planning.imbalance_power import ImbalanceStudy
from birdbin.simulation.designs import ImbalanceDesign
from birdbin.simulation.imbalance import simulate_sites

FDR_LEVELS = (0.05, 0.01, 0.1)
OFFSETS = np.linspace(-MAX_OFFSET, MAX_OFFSET, 17)
UNIT_COUNT, WEIGHT_DECAY = 16, 1.0
ERROR_SCALE = 0.05  # the pseudo-Huber loss is linear beyond this error in power
DEPTH_FACTORS, DECREASE_SCALE = (1, 2, 6, 100), 0.01


def build_relative_depths(log_sd: float) -> tuple[float, ...]:
    """Return 16 quantiles of a log-normal depth, as a pilot gives them."""
    depths = np.exp(log_sd * ndtri((np.arange(16) + 0.5) / 16))
    return tuple(depths / depths.mean()) if log_sd else (1.0,)


def generate_designs(rng: np.random.Generator) -> Iterator[ImbalanceDesign]:
    """Yield random designs, few of which have a power near 0 or 1."""
    while True:
        non_null_fraction, null_shape, strength, depth = np.exp(
            rng.uniform(*np.log([[0.025, 4, 0.08, 5], [0.3, 300, 0.46, 750]]))
        )
        design = ImbalanceDesign(
            sites=int(np.clip(rng.lognormal(np.log(10_000), 0.9), 1_000, 60_000)),
            null_fraction=1 - non_null_fraction,
            null_shape=null_shape,
            strength=strength,
            depth=depth,
            relative_depths=build_relative_depths(rng.uniform(0.1, 1.2) * (rng.random() < 0.25)),
        )
        power = ImbalanceStudy(design, 0.05).tabulate_outcomes().compute_power(0.05, np.zeros(()))
        is_covered = 4 * depth * min(design.relative_depths) >= design.min_reads
        if is_covered and (0.02 < power < 0.96 or rng.random() < 0.08):
            yield design


def simulate_sensitivities(design: ImbalanceDesign, rng: np.random.Generator) -> list[float]:
    """Return the default method's sensitivity at each of `FDR_LEVELS`, in one simulation."""
    counts, truth = simulate_sites(design, rng)
    q_values = fit(counts, ImbalanceTest()).columns["q_value"][truth.imbalanced]
    return [float(np.mean(q_values <= fdr)) for fdr in FDR_LEVELS]


def fit_calibration(designs: list[ImbalanceDesign], sensitivities: np.ndarray) -> Calibration:
    """Minimize the error in power. `sensitivities` has shape ``(design_count, len(FDR_LEVELS))``.

    The solver bisects on depth, so a loss of power at `DEPTH_FACTORS` times a design's depth is penalized.
    """
    studies = [ImbalanceStudy(design, 0.05) for design in designs]
    outcomes = [
        study.tabulate_outcomes(depth=factor * study.design.depth)
        for factor in DEPTH_FACTORS
        for study in studies
    ]
    features = np.array([each.features for each in outcomes])
    simulated = features[: len(designs)]
    curves = np.array([[each.compute_power(fdr, OFFSETS) for fdr in FDR_LEVELS] for each in outcomes])
    input_count, design_index, step = features.shape[1] + 1, np.arange(len(outcomes)), OFFSETS[1] - OFFSETS[0]

    def build_calibration(parameters: np.ndarray) -> Calibration:
        hidden, output = np.split(parameters, [input_count * UNIT_COUNT])
        return Calibration(simulated.min(0), simulated.max(0), hidden.reshape(input_count, -1), output)

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        network = build_calibration(parameters)
        activations = network.compute_activations(inputs)
        position = ((activations @ network.output_weights + MAX_OFFSET) / step).clip(0, len(OFFSETS) - 1.001)
        index = position.astype(int)
        low, high = curves[design_index, :, index], curves[design_index, :, index + 1]
        power = (low + (position - index)[:, None] * (high - low)).reshape(
            len(DEPTH_FACTORS), len(designs), -1
        )
        errors = (power[0] - sensitivities) / ERROR_SCALE
        decreases = np.maximum(-np.diff(power, axis=0), 0) / DECREASE_SCALE
        losses = np.hypot(1, errors)
        by_power = np.diff(decreases, axis=0, prepend=0, append=0) / DECREASE_SCALE
        by_power[0] += errors / losses / ERROR_SCALE
        by_offset = (by_power.reshape(low.shape) * (high - low)).sum(1) / step
        by_unit = (1 - activations[:, :UNIT_COUNT] ** 2) * network.output_weights[:UNIT_COUNT]
        gradient = np.r_[(inputs.T * by_offset @ by_unit).ravel(), by_offset @ activations]
        penalty = ((decreases**2).sum() + WEIGHT_DECAY * parameters @ parameters) / 2
        return losses.sum() + penalty, gradient + WEIGHT_DECAY * parameters

    start = np.random.default_rng(0).normal(0, 0.2, input_count * (UNIT_COUNT + 1) + UNIT_COUNT)
    inputs = build_calibration(start).compute_inputs(features)
    optimum = minimize(
        compute_loss_and_gradient, start, jac=True, method="L-BFGS-B", options={"maxiter": 600}
    )
    return build_calibration(optimum.x)


def write_calibration(calibration: Calibration) -> None:
    """Write `calibration` to `CALIBRATION_PATH`."""
    arrays = {name: values.round(4).tolist() for name, values in calibration._asdict().items()}
    CALIBRATION_PATH.write_text(json.dumps(arrays) + "\n")


def main() -> None:
    """Simulate, fit and write the calibration."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--designs", type=int, default=3_800, help="each is simulated once")
    parser.add_argument("--seed", type=int, default=0, help="of the designs and their simulations")
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    designs = list(islice(generate_designs(rng), arguments.designs))
    write_calibration(fit_calibration(designs, np.array([simulate_sensitivities(d, rng) for d in designs])))


if __name__ == "__main__":
    main()
