"""The simulated library of the reporter examples."""

from math import exp
from statistics import NormalDist

from birdbin.options.pilots import MAX_STRATA

# Log-normal abundances and beta-binomial overdispersion, as in real libraries.
_ABUNDANCES = [exp(NormalDist(-0.5, 1).inv_cdf((rank + 0.5) / MAX_STRATA)) for rank in range(MAX_STRATA)]
_LIBRARY = {"reads": 12_000, "replicate_shares": [1] * 4, "abundance": _ABUNDANCES}
EXAMPLE_LIBRARY = {
    "variants": 3000,
    "theta": 1.1,
    "theta_max": 2,
    "both_directions": True,
    "maf_concentration": 30,
    "pilot_fit": {
        "assay": "reporter",
        "dna": _LIBRARY | {"concentration": [4000 * abundance for abundance in _ABUNDANCES]},
        "rna": _LIBRARY | {"concentration": [500 * abundance for abundance in _ABUNDANCES]},
        "frequencies": [0.5] * MAX_STRATA,
    },
}
