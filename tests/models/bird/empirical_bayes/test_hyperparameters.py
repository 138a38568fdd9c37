import json

import numpy as np
import pytest

from birdbin.errors import InvalidInputError
from birdbin.models.bird.empirical_bayes.conditions import fit_difference
from tests.models.bird.empirical_bayes.libraries import TEST, fit_library, simulate, with_outliers


@pytest.fixture(scope="module", params=["assay", "differential"])
def hyperparameters(request):
    counts = with_outliers(simulate(variants=300).counts, 0.05, fold=0)
    if request.param == "assay":
        return fit_library(counts).hyperparameters
    treated = simulate(seed=1, variants=300).counts
    return fit_difference(counts, treated, False, TEST, np.zeros(300, bool)).hyperparameters


def test_json_round_trip_is_lossless(hyperparameters):
    stored = json.loads(json.dumps(hyperparameters.serialize(), allow_nan=False))
    assert type(hyperparameters).deserialize(stored) == hyperparameters


def test_unknown_version_is_rejected(hyperparameters):
    with pytest.raises(InvalidInputError, match=r"have version 3; .* reads versions up to 2"):
        type(hyperparameters).deserialize(hyperparameters.serialize() | {"version": 3})


def test_version_1_is_upgraded():
    hyperparameters = fit_library(simulate(variants=100).counts).hyperparameters
    stored = hyperparameters.serialize() | {"version": 1, "barcode_variance": 0.09}
    for key in ("stratum_weights", "activity_edges", "replicate_groups"):
        del stored[key]
    upgraded = type(hyperparameters).deserialize(stored)
    assert upgraded.effects.prior == hyperparameters.effects.prior
    assert upgraded.effects.null.barcode_variance == pytest.approx(0.03)
    assert not upgraded.groups.rna
