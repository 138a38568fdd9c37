"""Site layouts that need more than column names: totals, strands, coordinates and headerless files."""

import numpy as np
import polars as pl
import pytest

import birdbin
from birdbin import InvalidInputError
from birdbin.analyses.imbalance import regions
from birdbin.io.sites.regions import read_regions
from tests.io.sites.test_vcf import build_vcf, get_reads


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("chrom pos ref_count total\n 1 100 5 12", {}),
        ("chrom pos x y\n 1 100 7 12", {"alt_column": "x", "total_column": "y"}),
        ("chrom pos ref_fwd ref_rev alt_fwd alt_rev\n 1 100 2 3 1 6", {}),
        ("chrom pos refPlus refMinus altPlus altMinus\n 1 100 2 3 1 6", {}),
        ("chr pos s_ref s_alt s_ref_fwd s_ref_rev s_alt_fwd s_alt_rev\n 1 100 5 7 2 3 1 6", {}),
        ("contig start stop name aCount bCount totalCount\n 1 99 900 gene 7 5 12", {}),
        ("#chr ref_coord ref_allele hap1_allele hap2_allele cA cC cG cT cN\n 1 100 A G A 5 1 7 0 0", {}),
        ("chr1 99 100 rs1 G A 5 7", {}),
        ("chr1 99 100 . G A 5 7 s", {}),
        ("seqnames start end width ref_count alt_count\n chr1 100 102 3 5 7", {}),
        ("chrom start end width ref_count alt_count\n chr1 99 102 3 5 7", {}),
    ],
)
def test_layouts_give_the_same_site(sites, content, options):
    dataset = sites(content, **options)
    assert (get_reads(dataset), dataset.counts.position.tolist()) == ([[5, 7]], [100])
    assert dataset.rows["status"].to_list() == ["ok"]


@pytest.mark.parametrize("cells", ["1.5", "1.5 s", "s 1.5"])
def test_headerless_babachi_dosage(sites, cells):
    assert sites(f"chr1 99 100 rs1 G A 5 7 {cells}").counts.dosage.tolist() == [1.5]


def test_strands_are_summed_within_samples_but_treatments_are_not_strands(sites):
    columns = [
        f"{s}_{a}_{strand}" for s in ("liver", "lung") for a in ("ref", "alt") for strand in ("fwd", "rev")
    ]
    dataset = sites(f"id {' '.join(columns)}\n a 1 2 3 4 5 6 7 8")
    assert (get_reads(dataset), dataset.sample_names.to_list()) == ([[3, 7], [11, 15]], ["liver", "lung"])
    treated = sites("id dox_plus_ref dox_plus_alt dox_minus_ref dox_minus_alt\n a 1 2 3 4")
    assert len(treated.rows) == 2


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("ref_count total\n 13 12", {}, "Line 2, column 'ref_count': '13' is more than the total"),
        ("ref_count alt_count depth\n 1 2 3", {"total_column": "depth"}, "one allele in one column"),
        ("ref_fwd ref_rev alt_fwd alt_rev\n 1 NA 2 3", {}, "Line 2, column 'ref_rev'"),
    ],
)
def test_inconsistent_counts_are_rejected(sites, content, options, message):
    with pytest.raises(InvalidInputError, match=message):
        sites(content, **options)


def test_starts_are_one_based_if_the_majority_equal_their_end(sites):
    dataset = sites("chr start end ref_count alt_count\n 1 5 5 1 1\n 1 9 9 1 1\n 1 20 22 1 1")
    assert dataset.counts.position.tolist() == [5, 9, 20]


def test_genotypes_apply_although_the_first_rows_have_none(sites):
    rows = [f"chr1 {position} A G NA 5 7 0" for position in range(1, 301)]
    assert sites("\n".join([*rows, "chr1 500 A G 0|0 50 1 0"])).rows["status"][-1] == "not_heterozygous"


def test_vcf_samples_as_reporter_libraries(reporter, by_variant):
    records = "5 A G,T,<*> . . AD 1,2,3,0 4,5,6,0", "9 C T LowQual . AD 1,1 1,1", "20 C T . . AD 7,8 9,10"
    dataset = reporter(build_vcf(*records, samples="DNA1 RNA1"))
    assert by_variant(dataset) == {
        "1:5:A:G": [1, 2, 4, 5],
        "1:5:A:T": [1, 3, 4, 6],
        "1:20:C:T": [7, 8, 9, 10],
    }
    assert dataset.metadata.dropped == {"calls that fail FILTER or FT": 2}


@pytest.mark.parametrize(
    "content",
    [
        b"#made by x\nchr1\t100\t200\tA\n#chr3\t1\t5\tOLD\n#a\tnote\twith\ttabs\n",
        b"#chr3\t1\t5\tOLD\nchr1\t100\t200\tA\n",
        "seqnames start end width name\n chr1 101 200 100 A",
    ],
)
def test_region_comments_and_one_based_intervals(saved, content):
    assert read_regions(saved(content)).rows() == [("chr1", 100, 200, "A")]


@pytest.mark.parametrize("mark", [",", ".", " "])
def test_regions_with_grouped_digits_are_all_read(saved, mark):
    content = "My peaks\nchr1\t1_001\t1_234_567\tA\nchr2\t3\t4\tB\n".replace("_", mark)
    assert read_regions(saved(content.encode())).rows() == [("chr1", 1001, 1234567, "A"), ("chr2", 3, 4, "B")]


def test_region_overlaps_count_each_site_once_and_are_limited_over_samples(monkeypatch):
    counts = pl.DataFrame({"chrom": "MT", "pos": np.arange(1, 21) * 10, "ref_count": 9, "alt_count": 11})
    counts = pl.concat(counts.with_columns(sample=pl.lit(name)) for name in "ab")
    bed = pl.DataFrame(
        {"chrom": "chrM", "start": [0, 50, 60, 0], "end": [100, 150, 70, 30], "name": [*"gggh"]}
    )
    monkeypatch.setattr(regions, "MAX_MEMBERSHIPS", 36)
    table = birdbin.imbalance(counts, regions=bed, method="binomial").tables["regions"]
    assert table["sites"].to_list() == [15, 3, 15, 3]
    monkeypatch.setattr(regions, "MAX_MEMBERSHIPS", 35)
    with pytest.raises(InvalidInputError, match=r"at least 36 sites.*maximum for this input is 35"):
        birdbin.imbalance(counts, regions=bed, method="binomial")
