"""The activity tests that simulations compare, on one condition with unpaired DNA."""

import numpy as np
from scipy.special import stdtr

from birdbin.data.elements import ElementCounts
from birdbin.models.activity.estimation import fit_activity
from birdbin.models.glm.libraries import DnaLibraries, SampleSubset
from birdbin.numerics.arrays import Bools, Columns
from birdbin.numerics.fdr import adjust_benjamini_hochberg


def run_default_test(counts: ElementCounts, is_control: Bools) -> Columns:
    """Return the columns of ``estimate-activity``."""
    dna, rna = (np.arange(reads.shape[1]) for reads in (counts.dna, counts.rna))
    return fit_activity(counts, SampleSubset(dna, rna, DnaLibraries(0 * dna, 0 * rna)), is_control).columns


def run_t_test(counts: ElementCounts, is_control: Bools) -> Columns:
    """Test each element's log ratios against the median of the controls, or else of the library."""
    if (replicate_count := counts.rna.shape[1]) < 2:
        return {}
    ratios = np.log((counts.rna + 0.5) / (counts.dna.sum(axis=1, keepdims=True) + 0.5))
    ratios -= np.median(ratios[is_control] if is_control.any() else ratios, axis=0)
    errors = np.maximum(ratios.std(axis=1, ddof=1), np.finfo(float).eps) / np.sqrt(replicate_count)
    p_values = 2 * stdtr(replicate_count - 1, -np.abs(ratios.mean(axis=1)) / errors)
    return {"p_value": p_values, "q_value": adjust_benjamini_hochberg(p_values)}
