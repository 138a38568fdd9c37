"""The power formula of a cohort and of a comparison of conditions."""

import numpy as np
import pytest

from birdbin.planning.individuals_power import CohortStudy, ConditionsStudy
from birdbin.simulation.individuals import PanelDesign


@pytest.mark.parametrize("study_type", [CohortStudy, ConditionsStudy])
@pytest.mark.parametrize("individuals", [2, 8, 100])
def test_power_is_a_probability_that_grows_with_depth(study_type, individuals):
    study = study_type(design=PanelDesign(5000, individuals), fdr=0.05)
    powers = study.compute_power(depth=np.geomspace(1, 1e5, 20), strength=np.array([[0.01], [0.15], [0.499]]))
    assert ((powers >= 0) & (powers <= 1)).all()
    assert np.diff(powers).min() > -0.01
    assert powers[0].max() < 0.05
    assert powers[-1, -1] > powers[-1, 0]
