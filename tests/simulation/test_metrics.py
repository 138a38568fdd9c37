import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from birdbin.simulation.metrics import Ranking, compute_empirical_fdr, compute_sensitivity
from birdbin.simulation.scoring import score_method

tied_rows = st.lists(st.tuples(st.integers(0, 5), st.booleans()), min_size=2, max_size=40).filter(
    lambda rows: len({truth for _, truth in rows}) == 2
)


def compute_auc(scores, truth):
    return Ranking.from_scores(scores, truth).compute_auc().value


def compute_auprc(scores, truth):
    return Ranking.from_scores(scores, truth).compute_auprc().value


def to_arrays(rows):
    scores, truth = zip(*rows, strict=True)
    return np.array(scores, float), np.array(truth)


@given(tied_rows)
def test_auc_is_the_fraction_of_concordant_pairs_with_ties_as_half(rows):
    scores, truth = to_arrays(rows)
    pairs = np.sign(scores[truth][:, None] - scores[~truth])
    false_rate, true_rate = Ranking.from_scores(scores, truth).compute_roc_curve()
    assert compute_auc(scores, truth) == pytest.approx((pairs.mean() + 1) / 2)
    assert compute_auc(scores, truth) == pytest.approx(np.trapezoid(true_rate, false_rate))


@given(tied_rows)
def test_auprc_is_the_mean_precision_at_each_true_row(rows):
    scores, truth = to_arrays(rows)
    assert compute_auprc(scores, truth) == pytest.approx(
        np.mean([truth[scores >= s].mean() for s in scores[truth]])
    )


@pytest.mark.parametrize("measure", [Ranking.compute_auc, Ranking.compute_auprc])
def test_monte_carlo_error_matches_sd_over_repeats(measure):
    rng, truth = np.random.default_rng(0), np.arange(1000) < 150
    values, errors = np.array(
        [measure(Ranking.from_scores(rng.normal(1.5 * truth), truth)) for _ in range(300)]
    ).T
    assert errors.mean() == pytest.approx(values.std(), rel=0.12)


def test_untested_rows_rank_last():
    assert compute_auc(np.array([np.nan, -np.inf, np.nan]), np.array([False, True, False])) >= 0.5
    assert compute_auc(np.array([np.nan, -1e300]), np.array([False, True])) == 1


def test_one_class_has_no_area():
    assert np.isnan(compute_auc(np.arange(3.0), np.zeros(3, bool)))
    assert np.isnan(compute_auprc(np.arange(3.0), np.zeros(3, bool)))


def test_calls_are_counted_against_the_truth():
    called, truth = np.array([1, 1, 1, 0, 0], bool), np.array([1, 1, 0, 1, 1], bool)
    assert compute_sensitivity(called, truth) == (0.5, 0.25)
    assert compute_empirical_fdr(called, truth).value == pytest.approx(1 / 3)
    assert compute_empirical_fdr(np.zeros(5, bool), truth) == (0, 0)


def test_best_sensitivity_uses_lowest_threshold_within_fdr():
    ranking = Ranking.from_scores(-np.arange(6.0), np.array([1, 0, 1, 1, 0, 1], bool))
    assert [ranking.compute_best_sensitivity(fdr) for fdr in (0.1, 0.25, 0.4)] == [0.25, 0.75, 1]


def test_p_values_break_the_ties_of_q_values():
    columns = {"q_value": np.array([0.5, 0.5, 0.5, np.nan]), "p_value": np.array([0.2, 0.3, 0.5, np.nan])}
    assert score_method(columns, np.array([1, 0, 0, 0], bool), [0.05]).rows[0]["auc"] == 1


def test_effects_break_the_ties_of_p_values_that_underflow():
    columns = dict.fromkeys(("q_value", "p_value"), np.zeros(2))
    columns |= {"log2_ratio": np.array([40.0, -90]), "log2_ratio_se": np.ones(2)}
    assert score_method(columns, np.array([False, True]), [0.05]).rows[0]["auc"] == 1


def test_a_thinned_curve_keeps_its_ends_and_its_area():
    rng, truth = np.random.default_rng(1), np.arange(20_000) < 2000
    scores = score_method({"lfdr": np.minimum(rng.normal(-2.0 * truth), 0)}, truth, [])
    x, y = scores.curve["false_positive_rate"], scores.curve["true_positive_rate"]
    assert (x[0], y[0], x[-1], y[-1]) == (0, 0, 1, 1)
    assert len(x) <= 200
    assert np.trapezoid(y, x) == pytest.approx(0.91, abs=0.01)
