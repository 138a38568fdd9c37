from itertools import product

import numpy as np
import pytest

from birdbin.models.npbin.adaptive.hmm_kernels import run_forward_backward, sum_over_states


def fold_states(states):
    """Convert five states (the middle one unskewed) to the (anti)symmetric parts of three levels."""
    first, second = states[:, 2:], states[:, 2::-1]
    return np.stack([first + second, first - second], axis=1) / 2


def test_leave_one_out_posterior_matches_a_sum_over_all_paths():
    rng = np.random.default_rng(0)
    emissions, state_prior = rng.gamma(1, size=(3, 5)), np.array([0.1, 0.15, 0.5, 0.15, 0.1])
    rows, on_first = np.array([0, 2, -1, 1]), np.array([0.98, 0.5, 0.5, 0.02])
    jumps, switches = np.array([1, 0.2, 0.01, 0.3]), np.array([0.5, 0.05, 0.5, 0.1])

    phased = on_first[:, None] * emissions[rows] + (1 - on_first[:, None]) * emissions[rows, ::-1]
    phased[rows < 0] = 1
    transitions = [
        (1 - jump) * ((1 - switch) * np.eye(5) + switch * np.eye(5)[::-1]) + jump * state_prior
        for jump, switch in zip(jumps, switches, strict=True)
    ]
    posterior = np.zeros((4, 5))
    for path in product(range(5), repeat=4):
        steps = [
            transitions[cluster][path[cluster - 1], path[cluster]] * phased[cluster, path[cluster]]
            for cluster in range(4)
        ]
        posterior[range(4), path] += np.prod(steps)

    with_masked, states_per_level = fold_states(np.vstack([emissions, np.ones(5)])), np.array([1, 2, 2])
    leave_one_out, level, log_likelihood = run_forward_backward(
        with_masked, rows, 2 * on_first - 1, jumps, switches, state_prior[2:] * states_per_level
    )
    expected = fold_states(posterior / phased / (posterior / phased).sum(1, keepdims=True)) * states_per_level
    assert leave_one_out / leave_one_out[:, :1].sum(2, keepdims=True) == pytest.approx(expected)
    assert log_likelihood == pytest.approx(np.log(posterior[0].sum()))
    assert level.tolist() == [np.bincount([2, 1, 0, 1, 2], row).argmax() for row in posterior]


def test_site_likelihoods_are_summed_over_cluster_states():
    rng = np.random.default_rng(1)
    likelihoods, beliefs = rng.gamma(1, size=(40, 5)), rng.dirichlet(np.ones(5), 40)
    on_first, rows = rng.choice([0.02, 0.5, 0.98], (40, 1)), np.arange(40)
    phased = on_first * likelihoods + (1 - on_first) * likelihoods[:, ::-1]
    folded = 7 * fold_states(beliefs) * np.array([1, 2, 2])

    marginal, level = sum_over_states(fold_states(likelihoods), rows, 2 * on_first.ravel() - 1, folded, rows)
    assert marginal == pytest.approx((phased * beliefs).sum(1))
    assert np.abs(level).tolist() == [np.bincount([2, 1, 0, 1, 2], row).argmax() for row in beliefs]
    assert np.all(beliefs[rows, 2 + level] >= beliefs[rows, 2 - level])
