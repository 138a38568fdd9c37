"""Kernels of the copy-number HMM.

Each level of skew has two states, one for each haplotype in excess. Arrays hold them on an axis of length 2:
a symmetric part, and an antisymmetric part that the first state adds to it and the second subtracts. Phase
uncertainty then only shrinks the antisymmetric part.
"""

import math

import numpy as np

from birdbin.numerics.arrays import Floats, Ints
from birdbin.numerics.compiled import compile_inline, compile_kernel


@compile_kernel
def run_forward_backward(
    emissions: Floats, rows: Ints, phases: Floats, jumps: Floats, switches: Floats, level_prior: Floats
) -> tuple[Floats, Ints, float]:
    """Return each cluster's unnormalized leave-one-out posterior, its decoded level, and the log-likelihood.

    `rows` is each cluster's index into `emissions`. Its phase is 1 if its counted allele is certainly on the
    first haplotype, and −1 if on the second. `jumps` and `switches` are the probabilities that, before a
    cluster, the level is redrawn from `level_prior`, and that the haplotypes are exchanged.
    """
    cluster_count, level_count = len(rows), len(level_prior)
    beliefs, decoded = np.empty((cluster_count, 2, level_count)), np.empty(cluster_count, np.int64)
    symmetric, antisymmetric, total, log_likelihood = level_prior.copy(), np.zeros(level_count), 1.0, 0.0
    for cluster in range(cluster_count):
        emission, phase, jump = emissions[rows[cluster]], phases[cluster], jumps[cluster]
        stay, total = (1 - jump) / total, 0.0
        stay_in_phase = stay * (1 - 2 * switches[cluster])
        for level in range(level_count):
            forward = (
                stay * symmetric[level] + jump * level_prior[level],
                stay_in_phase * antisymmetric[level],
            )
            beliefs[cluster, 0, level], beliefs[cluster, 1, level] = forward
            message = _combine_states(forward, (emission[0, level], phase * emission[1, level]))
            symmetric[level], antisymmetric[level] = message
            total += symmetric[level]
        log_likelihood += math.log(total)

    posterior, best, stay, stay_in_phase, jump = np.empty(level_count), 0, 0.0, 0.0, 1.0
    for cluster in range(cluster_count - 1, -1, -1):
        emission, phase, normalizer, total = emissions[rows[cluster]], phases[cluster], 0.0, 0.0
        for level in range(level_count):
            forward = beliefs[cluster, 0, level], beliefs[cluster, 1, level]
            backward = stay * symmetric[level] + jump, stay_in_phase * antisymmetric[level]
            beliefs[cluster, 0, level], beliefs[cluster, 1, level] = _combine_states(forward, backward)
            message = _combine_states(backward, (emission[0, level], phase * emission[1, level]))
            symmetric[level], antisymmetric[level] = message
            posterior[level] = mass = _combine_states(forward, message)[0]
            normalizer, total = normalizer + level_prior[level] * message[0], total + mass
        decoded[cluster] = best = best if 2 * posterior[best] > total else int(np.argmax(posterior))
        jump = jumps[cluster]
        stay = (1 - jump) / normalizer
        stay_in_phase = stay * (1 - 2 * switches[cluster])
    return beliefs, decoded, log_likelihood


@compile_kernel
def sum_over_states(
    likelihoods: Floats, rows: Ints, phases: Floats, beliefs: Floats, clusters: Ints
) -> tuple[Floats, Ints]:
    """Return each site's likelihood under its cluster's `beliefs`, and the most probable signed level.

    `likelihoods` has shape ``(row_count, 2, level_count)``. The level is that of `beliefs` alone.
    """
    site_count, level_count = len(rows), beliefs.shape[2]
    marginals, decoded = np.empty(site_count), np.zeros(site_count, np.int64)
    for site in range(site_count):
        row, phase, cluster = rows[site], phases[site], clusters[site]
        total, marginal, best, best_level = 0.0, 0.0, 0.0, 0
        for level in range(level_count):
            symmetric, antisymmetric = beliefs[cluster, 0, level], beliefs[cluster, 1, level]
            total += symmetric
            marginal += (
                symmetric * likelihoods[row, 0, level] + antisymmetric * phase * likelihoods[row, 1, level]
            )
            if symmetric > best:
                best, best_level = symmetric, level
        marginals[site] = max(marginal, 0.0) / total
        decoded[site] = best_level if beliefs[cluster, 1, best_level] >= 0 else -best_level
    return marginals, decoded


@compile_inline
def _combine_states(first: tuple[float, float], second: tuple[float, float]) -> tuple[float, float]:
    """Multiply state by state, in the symmetric and antisymmetric representation."""
    return first[0] * second[0] + first[1] * second[1], first[0] * second[1] + first[1] * second[0]
