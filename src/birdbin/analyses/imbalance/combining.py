"""The option ``combine``: samples of one individual become replicates of a single sample."""

import numpy as np

from birdbin.analyses.imbalance.study import SampleSites, Study
from birdbin.analyses.individuals.identity import find_distinct_samples
from birdbin.analyses.individuals.matching import MatchedSites
from birdbin.data.samples import Sample
from birdbin.errors import InvalidInputError


def combine_samples(study: Study) -> Study:
    """Return a study of one sample, with one row for each site. It has the columns of its first valid row."""
    matched = MatchedSites.from_study(study)
    if evidence := find_distinct_samples(matched, study.samples):
        raise InvalidInputError(
            f"combine pools replicates of one individual, but {evidence}. For different individuals, use "
            "analyze_cohort (birdbin analyze-cohort). If they are one, give them the same individual in "
            "sample_sheet."
        )
    rows, sites = study.rows[matched.rows].drop("sample"), np.arange(len(matched))
    counts = matched.merge_samples("combined", study.samples, sites).counts
    combined = SampleSites(Sample("combined"), sites, counts, (rows["status"] == "ok").to_numpy())
    return Study(rows, study.sites[matched.rows], [combined])
