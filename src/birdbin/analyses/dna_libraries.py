"""Which DNA samples each RNA sample is measured against."""

from collections.abc import Sequence

import numpy as np

from birdbin.data.samples import Sample, SampleTable
from birdbin.errors import InvalidInputError
from birdbin.models.glm.libraries import DnaLibraries, SampleSubset


def select_libraries(samples: SampleTable, rna_indices: Sequence[int], paired: bool) -> SampleSubset:
    """Return the RNA samples `rna_indices` with their DNA: paired, by pool and condition, or shared."""
    rna = np.array(rna_indices, np.int64)
    if paired:
        return SampleSubset(rna, rna, DnaLibraries(np.arange(len(rna)), np.arange(len(rna)), paired=True))
    dna_keys = [(sample.pool, sample.condition) for sample in samples.dna]
    rna_keys = [_find_library(sample, dna_keys) for sample in samples.rna.take(rna_indices)]
    used = list(dict.fromkeys(rna_keys))
    dna = np.array([index for index, key in enumerate(dna_keys) if key in used])
    of_dna, of_rna = ([used.index(key) for key in keys if key in used] for keys in (dna_keys, rna_keys))
    return SampleSubset(dna, rna, DnaLibraries(np.array(of_dna), np.array(of_rna)))


def _find_library[Key: tuple[str | None, str | None]](rna: Sample, dna_keys: Sequence[Key]) -> Key:
    matches = [key for key in dna_keys if key[0] in (None, rna.pool) and key[1] in (None, rna.condition)]
    if not matches:
        raise InvalidInputError(f"No DNA sample has the pool and condition of the RNA sample {rna.name}.")
    return min(matches, key=lambda key: key.count(None))
