"""Reading every element, without pairing alleles."""

import polars as pl
import pytest

from birdbin import InvalidInputError
from birdbin.io.reporter.reader import read_elements
from birdbin.options.columns import ReporterColumns


def test_library_without_alleles_sums_barcodes(shared):
    path = shared / "data" / "bird" / "inoue2017_barcodes.tsv.gz"
    dataset = read_elements(path, ReporterColumns(), several_conditions=True)
    expected = (
        pl.read_csv(path, separator="\t").drop("barcode").group_by("element", maintain_order=True).sum()
    )
    assert len(dataset.counts) == 2440
    assert dataset.rows["element"].equals(expected["element"])
    assert (dataset.counts.dna == expected.select(dataset.samples.dna.names).to_numpy()).all()
    assert (dataset.counts.rna == expected.select(dataset.samples.rna.names).to_numpy()).all()
    labels = [(condition, replicate) for condition in ("MT", "WT") for replicate in "123"]
    assert [(sample.condition, sample.replicate) for sample in dataset.samples] == labels * 2
    assert dataset.counts.barcodes_per_element.sum() == len(dataset.counts.barcodes.element)
    assert read_elements(path, ReporterColumns(condition="WT")).samples.dna.names[0] == "WT_DNA_1"


def test_oligos_outside_the_variant_map_are_kept(saved):
    counts = saved("barcode oligo DNA RNA\n AA r 1 2\n CC r 3 4\n GG a 5 6\n TT control 7 8\n AC control 0 0")
    dataset = read_elements(counts, ReporterColumns(variant_map=saved("ID REF ALT\n v r a")))
    assert dataset.rows["element"].to_list() == ["r", "a", "control"]
    assert dataset.counts.dna.tolist() == [[4], [5], [7]]
    assert dataset.metadata.dropped == {"barcodes with no reads": 1}
    assert not dataset.counts.dna.flags.writeable and not dataset.counts.barcodes.rna.flags.writeable


@pytest.mark.parametrize(
    "content",
    [
        "id allele DNA RNA\n v ref 1 3\n v alt 2 4",
        "id dna_ref dna_alt rna_ref rna_alt\n v 1 2 3 4",
        "v 1 1 2 1 3 4",
    ],
)
def test_each_allele_is_an_element(saved, content):
    dataset = read_elements(saved(content), ReporterColumns())
    assert dataset.rows["element"].to_list() == ["v:ref", "v:alt"]
    assert (dataset.counts.dna.tolist(), dataset.counts.rna.tolist()) == ([[1], [2]], [[3], [4]])


def test_missing_sums_are_masked(saved):
    dataset = read_elements(saved("name class DNA RNA1 RNA2\n a x 1 2 NA\n b y 3 0 4"), ReporterColumns())
    assert dataset.rows.rows() == [("a", "x"), ("b", "y")]
    assert dataset.counts.rna.tolist() == [[2, 0], [0, 4]]
    assert dataset.counts.is_rna_missing.tolist() == [[False, True], [False, False]]


def test_elements_need_ids(saved):
    with pytest.raises(InvalidInputError, match="`variant_column`"):
        read_elements(saved("DNA RNA\n 1 2"), ReporterColumns())
