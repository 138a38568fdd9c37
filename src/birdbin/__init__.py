"""Plan and analyse allelic read count experiments: BIRD for reporter assays, NPBin for allelic imbalance."""

from birdbin.errors import BirdbinError, InvalidInputError
from birdbin.version import __version__
lazy from birdbin.api import (
    analyze_cohort,
    compare,
    compare_imbalance,
    count_alleles,
    effects,
    estimate_activity,
    imbalance,
    inspect,
    power,
    report,
    roc,
    run_analysis,
    simulate,
    solve,
    write,
)

__all__ = [
    "BirdbinError",
    "InvalidInputError",
    "__version__",
    "analyze_cohort",
    "compare",
    "compare_imbalance",
    "count_alleles",
    "effects",
    "estimate_activity",
    "imbalance",
    "inspect",
    "power",
    "report",
    "roc",
    "run_analysis",
    "simulate",
    "solve",
    "write",
]
