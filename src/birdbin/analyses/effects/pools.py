"""Reporter assays whose samples come from several donor pools."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from birdbin.data.samples import SampleTable
from birdbin.data.variants import ReporterCounts
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.models.registry import EFFECT_METHODS
from birdbin.options.effects import EffectTest
from birdbin.qc.reporter import ReplicateChecks
from birdbin.qc.sample_faults import SampleChecks
from birdbin.results.diagnostics import Diagnostic


def split_pools(counts: ReporterCounts, samples: SampleTable, test: EffectTest) -> list[ReporterCounts]:
    """Return the counts of each donor pool, or of the whole assay if it has fewer than two."""
    if len(samples.pools) < 2:
        return [counts]
    if not EFFECT_METHODS[test.method].is_adaptive:
        raise InvalidInputError(
            f"The samples are of {len(samples.pools)} donor pools, and the method {test.method} assumes one "
            "allele frequency for all. Use the default method, or analyse one pool at a time."
        )
    if unassigned := [sample.name for sample in samples if sample.pool is None]:
        raise InvalidInputError(
            f"Other samples have a `pool`, and these have none: {format_list(unassigned)}."
        )
    pools = []
    for pool in samples.pools:
        dna, rna = (
            [i for i, s in enumerate(table) if s.pool == pool] for table in (samples.dna, samples.rna)
        )
        if not (dna and rna):
            raise InvalidInputError(
                f"The pool {pool} has no {'RNA' if dna else 'DNA'} sample; each needs both."
            )
        pools.append(ReporterCounts(counts.dna.select(dna), counts.rna.select(rna)))
    return pools


def merge_pool_checks(checks: Sequence[ReplicateChecks], samples: SampleTable) -> ReplicateChecks:
    """Return the `checks` of each pool's samples in the order of `samples`, with the first pool's curves."""
    if len(checks) == 1:
        return checks[0]
    order = np.argsort(np.argsort([samples.pools.index(str(sample.pool)) for sample in samples], stable=True))
    inflation = np.concatenate([pool.samples.inflation for pool in checks])
    faults = [fault for pool in checks for fault in pool.samples.faults]
    return replace(checks[0], samples=SampleChecks(inflation[order], [faults[index] for index in order]))


def describe_pools(samples: SampleTable) -> Iterator[Diagnostic]:
    """Yield the diagnostic that says how several pools were combined."""
    if len(samples.pools) > 1:
        text = (
            f"Each of {len(samples.pools)} donor pools has its own allele frequency, and all share θ. "
            "Overdispersion was estimated from the differences between pools."
        )
        yield Diagnostic(level="ok", topic="pools", text=text)
