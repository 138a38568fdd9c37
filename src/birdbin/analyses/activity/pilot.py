"""Reduces a result of ``estimate-activity`` to a pilot for planning."""

import numpy as np

from birdbin.analyses.activity.summary import ActivitySummary
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.models.activity.ratios import estimate_size_factors
from birdbin.numerics.arrays import Floats
from birdbin.options.pilots import ActivityPilot, PilotMaterial
from birdbin.results.result import Result

_STRATUM_COUNT = 32
_MIN_EXCESS = 1e-3  # of the counting variance, below which overdispersion changes no answer


def fit_activity_pilot(result: Result[ActivitySummary]) -> ActivityPilot:
    """Return the abundances, molecules, barcodes and null spread of a `result` with one condition."""
    summary = result.summary
    if summary["design"] or len(summary["tests"]) > 1:
        conditions = format_list(dict.fromkeys(s["condition"] for s in summary["samples"] if s["condition"]))
        raise InvalidInputError(
            f"A pilot of activity has one condition. Choose with `condition`: {conditions}."
        )
    is_tested = result.table["status"] == "ok"
    reads = result.tables["replicates"].filter(is_tested).drop("element").to_numpy().astype(float)
    materials = np.array([sample["material"] for sample in summary["samples"]])
    dna, rna = (reads[:, (materials == material) & reads.any(axis=0)] for material in ("DNA", "RNA"))
    strata = np.array_split(np.sort(dna.sum(axis=1)), min(_STRATUM_COUNT, len(dna)))
    abundance = np.array([stratum.mean() for stratum in strata]) / dna.sum(axis=1).mean()
    null, barcode_count = (
        summary["tests"][0]["null"],
        result.table.filter(is_tested)["barcode_count"].median(),
    )
    has_barcodes = null["log2_barcode_sd"] is not None
    return ActivityPilot(
        dna=_fit_material(dna, abundance.clip(1e-6)),
        rna=_fit_material(rna, abundance.clip(1e-6)),
        frequencies=[0.5] * len(strata),
        barcodes=min(round(float(str(barcode_count))), 10_000) if has_barcodes else None,
        barcode_sd=min(null["log2_barcode_sd"] or 0, 5) if has_barcodes else None,
        control_sd=min(null["log2_sd"], 5),
    )


def _fit_material(reads: Floats, abundance: Floats) -> PilotMaterial:
    """Estimate the reads per molecule from Pearson's statistic, which is 1 plus that."""
    totals, replicate_count = reads.sum(axis=1, keepdims=True), reads.shape[1]
    shares = estimate_size_factors(reads, np.broadcast_to(totals + 0.5, reads.shape))
    expected = (totals + 0.5) * shares / shares.sum()
    excess = ((reads - expected) ** 2 / expected).sum(axis=1).mean() / max(replicate_count - 1, 1) - 1
    molecules = reads.mean() / max(excess, _MIN_EXCESS) * abundance
    return PilotMaterial(
        reads=totals.mean(),
        replicate_shares=[1] * replicate_count,
        abundance=abundance.tolist(),
        concentration=molecules.clip(1e-6, 1e12).tolist()
        if replicate_count > 1 and excess > _MIN_EXCESS
        else None,
    )
