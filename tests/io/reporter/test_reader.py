"""Every layout of a reporter assay, and edge cases of reading."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from birdbin import InvalidInputError

COUNTS = {"v1": [10, 20, 31, 41, 32, 42], "v2": [50, 60, 71, 81, 72, 82]}
WIDE = "v1 10 20 31 41 32 42\n v2 50 60 71 81 72 82"
ALLELES = "v1 {0} 10 31 32\n v1 {1} 20 41 42\n v2 {1} 60 81 82\n v2 {0} 50 71 72"
OLIGOS = "o1 10 31 32\n o2 20 41 42\n o3 50 71 72\n o4 60 81 82"
MAP = "ID REF ALT\n v1 o1 o2\n v2 o3 o4"
LONG = [
    (variant, material, replicate, counts[index], counts[index + 1])
    for material, replicate, index in (("DNA", 1, 0), ("RNA", 1, 2), ("RNA", 2, 4))
    for variant, counts in COUNTS.items()
]


def format_long_table(header, *templates):
    return "\n".join([header, *(template.format(*row) for row in LONG for template in templates)])


LAYOUTS = {
    "bird's own": ("v1 1 10 20 2 31 41 32 42\n v2 1 50 60 2 71 81 72 82", {}),
    "bird's own, titled, with mixed spaces": (
        b"My counts\nv1\t1 10 20\t2 31 41  32 42\nv2\t1 50 60\t2 71 81 72 82 \n",
        {},
    ),
    "bird's own, as a frame": (pd.DataFrame([[v, 1, *c[:2], 2, *c[2:]] for v, c in COUNTS.items()]), {}),
    "wide": ("SNP DNA_ref_1 DNA_alt_1 RNA_ref_1 RNA_alt_1 RNA_ref_2 RNA_alt_2\n" + WIDE, {}),
    "wide, plasmid": ("id plasmid.WT plasmid.Mut wt.cDNA.r1 mut.cDNA.r1 wt.cDNA.r2 mut.cDNA.r2\n" + WIDE, {}),
    "wide, named samples": (
        "x p_ref p_alt one_ref one_alt two_ref two_alt\n" + WIDE,
        {"dna": "p", "rna": "one*,two*"},
    ),
    "wide, named alleles": (
        "id dna_A dna_B rna1_A rna1_B rna2_A rna2_B\n" + WIDE,
        {"ref_column": "*_A", "alt_column": "*_B"},
    ),
    "wide, all named": (
        "n a b c d e f\n" + WIDE,
        {"variant_column": "n", "dna": "a,b", "rna": "c,d,e,f", "ref_column": "a,c,e", "alt_column": "b,d,f"},
    ),
    "long": (format_long_table("variant material replicate ref alt", "{0} {1} {2} {3} {4}"), {}),
    "long, by sample": (format_long_table("variant sample ref_count alt_count", "{0} {1}_{2} {3} {4}"), {}),
    "long, one count": (
        format_long_table("variant kind rep allele count", "{0} {1} {2} alt {4}", "{0} {1} {2} ref {3}"),
        {},
    ),
    "long, named": (
        format_long_table("variant sample ref alt", "{0} x{1}y{2} {3} {4}").lower(),
        {"dna": "xd*", "rna": "xr*"},
    ),
    "alleles": ("variant allele DNA RNA1 RNA2\n" + ALLELES.format("ref", "alt"), {}),
    "alleles, wt": ("Name Type input output_1 output_2\n" + ALLELES.format("WT", "Mut"), {}),
    "alleles, non-ref": ("rsID Allele DNA RNA_A RNA_B\n" + ALLELES.format("Ref", "Non-Ref"), {}),
    "alleles, named": (
        "v which p x y\n" + ALLELES.format("A", "B"),
        {"allele_column": "which", "ref_label": "A", "dna": "p", "rna": "x,y"},
    ),
    "alleles as bases": ("variant ref allele DNA RNA1 RNA2\n" + ALLELES.format("G G", "G T"), {}),
    "alleles in names": ("oligo DNA RNA1 RNA2\n" + ALLELES.replace(" {", "_{").format("ref", "alt"), {}),
    "oligos and a map": ("oligo_name DNA RNA1 RNA2\n" + OLIGOS, {"variant_map": MAP}),
    "a map as a frame": (
        "name DNA RNA1 RNA2\n" + OLIGOS,
        {"variant_map": pl.DataFrame({"ID": ["v1", "v2"], "REF": ["o1", "o3"], "ALT": ["o2", "o4"]})},
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_counts(reporter, by_variant, layout):
    content, options = LAYOUTS[layout]
    table = reporter(content, **options)
    assert list(by_variant(table).items()) == list(COUNTS.items())
    assert table.rows.columns[:2] == ["variant", "status"]
    assert not table.counts.paired
    for counts in (table.counts.dna.ref, table.counts.rna.alt):
        assert counts.dtype == np.int64 and counts.flags.c_contiguous and not counts.flags.writeable


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("id a_ref a_alt b_ref b_alt c_ref c_alt\n" + WIDE, {}, "`dna` and `rna`.*a_ref, a_alt"),
        ("id dna_A dna_B rna1_A rna1_B rna2_A rna2_B\n" + WIDE, {}, "`ref_column` and `alt_column`.*dna_A"),
        ("id dna_ref dna_alt rna1_ref rna1_alt rna2_ref x\n" + WIDE, {}, "no match for rna2_ref"),
        ("id allele DNA RNA1 RNA2\n" + ALLELES.format("A", "B"), {}, "labels are: A, B.*`ref_label`"),
        (
            "id allele DNA RNA1 RNA2\n" + ALLELES.format("ref", "other"),
            {},
            "Line 3, column 'allele': 'other'",
        ),
        ("id allele DNA RNA1 RNA2\n" + ALLELES.format("ref", "alt"), {"rna": "RNA1,RNA3"}, "names 'RNA3'"),
        (
            "id allele DNA RNA1 RNA2\n" + ALLELES.format("ref", "alt"),
            {"dna": "*NA*", "rna": "R*"},
            "both match",
        ),
        ("id | allele | DNA | RNA\n v | ref | 1 | 2\n | alt | 3 | 4", {}, "Line 3, column 'id'"),
        ("id material ref alt\n v DNA 1 2\n v RNA 3 4\n v protein 5 6", {}, "neither DNA nor RNA: protein"),
        ("oligo DNA RNA1 RNA2\n" + OLIGOS, {}, "`variant_map`"),
        ("oligo DNA RNA1 RNA2\n" + OLIGOS, {"variant_map": "ID REF ALT\n v a b"}, "None of its oligos"),
        (
            "oligo DNA RNA1 RNA2\n" + OLIGOS,
            {"variant_map": MAP + "\n v1 o3 o4"},
            "Lines 2 and 4 are both 'v1'",
        ),
        (MAP, {}, "give it as `variant_map`"),
        (WIDE, {}, "no header"),
        ("v1 1 10 20 2 31 41 32 42\n v2 1 50 60 2 71 81 72", {}, "Line 2: 'v2' has 8 fields.*need 9"),
        ("v1 1 10 20\n v2 1 50 60 1 71 81", {}, "Line 1: 'v1' is too short"),
        ("v1 1 10 20 1 31 41\n v2\n v3 1 1 1 1 1 1", {}, "Line 2: 'v2' is too short"),
        ("v1 1 10 20 1 31 41\n v2 1 50 6.5 1 71 81", {}, "Line 2, column 4: '6.5'"),
        ("v1 1\n v2 1 50 60 1 71 81\n v3 1 1 1 1 1 1", {}, "Line 1: 'v1' is too short"),
        ("v1 1 10 2.5 1 31 41", {}, "Line 1, column 4: '2.5'"),
        ("v1 1 10 20 2 31 41", {}, "Line 1: 'v1' has 7 fields"),
    ],
)
def test_ambiguous_input_error_names_the_correction(reporter, content, options, message):
    with pytest.raises(InvalidInputError, match=message):
        reporter(content, **options)


def test_bird_rows_may_differ_in_replicate_count(reporter, by_variant):
    table = reporter("a 1 1 2 2 3 4 5 6\n b 2 7 8 9 10 1 11 12")
    assert by_variant(table) == {"a": [1, 2, 0, 0, 3, 4, 5, 6], "b": [7, 8, 9, 10, 11, 12, 0, 0]}


def test_zeros_and_absent_replicates_are_read(reporter, by_variant):
    table = reporter(
        "id dna_ref dna_alt rna1_ref rna1_alt rna2_ref rna2_alt\n a 0 0 0 0 0 0\n b 5 0 NA NA 0 0"
    )
    assert by_variant(table) == {"a": [0] * 6, "b": [5, 0, 0, 0, 0, 0]}
    assert table.counts.rna.names == ("rna1", "rna2")


def test_derived_columns_are_passed_through_and_not_counted(reporter):
    table = reporter(
        "id dna_ref dna_alt rna_ref rna_alt rna_ref_cpm rna_alt_cpm total_rna_ref "
        "true_log2 barcodes_ref barcodes_alt\n"
        ""
        "a 1 2 3 4 0.5 0.7 3 -1.5 11 12"
    )
    assert table.counts.rna.names == ("rna",)
    assert table.rows["true_log2"].to_list() == [-1.5]
    assert table.counts.barcodes_per_allele.tolist() == [[11, 12]]


@pytest.mark.parametrize(
    "content",
    [
        "id dna1_ref dna1_alt rna1_ref rna1_alt dna2_ref dna2_alt rna2_ref rna2_alt\n"
        "v1 10 20 31 41 10 20 32 42\n"
        "v2 50 60 71 81 50 60 72 82",
        "id dna_ref dna_alt rna1_ref rna1_alt dna_ref dna_alt rna2_ref rna2_alt\n"
        "v1 10 20 31 41 10 20 32 42\n"
        "v2 50 60 71 81 50 60 72 82",
        "id rep dna_ref dna_alt rna_ref rna_alt\n"
        "v1 1 10 20 31 41\n"
        "v1 2 10 20 32 42\n"
        "v2 1 50 60 71 81\n"
        "v2 2 50 60 72 82",
        "id allele dna_count_1 rna_count_1 dna_count_2 rna_count_2\n"
        "v1 ref 10 31 10 32\n"
        "v1 alt 20 41 20 42\n"
        "v2 ref 50 71 50 72\n"
        "v2 alt 60 81 60 82",
        "v1 2 10 20 10 20 2 31 41 32 42\n v2 2 50 60 50 60 2 71 81 72 82",
    ],
)
def test_dna_library_repeated_for_each_rna_replicate_counts_once(reporter, by_variant, content):
    table = reporter(content)
    assert by_variant(table) == COUNTS
    assert not table.counts.paired
    assert any("once" in note for note in table.metadata.notes)


def test_repeated_ids(reporter):
    header = "id dna_ref dna_alt rna_ref rna_alt\n"
    table = reporter(header + "a 1 2 3 4\n . 1 1 1 1\n a 1 2 3 4\n . 2 2 2 2")
    assert table.rows.rows() == [("a", "ok"), (".", "ok"), ("a", "duplicate"), (".", "ok")]
    with pytest.raises(InvalidInputError, match="Lines 2 and 3 are both 'a'"):
        reporter(header + "a 1 2 3 4\n a 1 2 3 5")


def test_two_alts_at_one_position_are_two_rows(reporter):
    header = "id chrom pos ref alt dna_ref dna_alt rna_ref rna_alt\n"
    table = reporter(
        header + "rs1 1 5 A C 1 2 3 4\n rs1 1 5 A G 1 5 3 6\n . 1 9 T G 1 1 1 1\n rs9 chr1 9 T G 1 1 1 1"
    )
    assert table.rows["variant"].to_list() == ["rs1", "rs1", "1:9:T:G", "rs9"]
    assert table.rows["status"].to_list() == ["ok", "ok", "ok", "duplicate"]
    assert table.variant_keys.n_unique() == 4


def test_several_alts_share_their_reference(reporter, by_variant):
    table = reporter(
        "id allele gene seq DNA RNA\n"
        "a alt2 G1 TT 5 6\n"
        "a ref G1 AA 1 2\n"
        "a alt1 G1 CC 3 4\n"
        "b ref G2 AA 7 8\n"
        "c scrambled NA GG 9 9"
    )
    assert by_variant(table) == {
        "a:alt2": [1, 5, 2, 6],
        "a:alt1": [1, 3, 2, 4],
        "b": [7, 0, 8, 0],
        "c": [0, 9, 0, 9],
    }
    assert table.rows["status"].to_list() == ["ok", "ok", "one_allele_only", "one_allele_only"]
    assert table.rows.select("gene", "seq_ref", "seq_alt").row(0) == ("G1", "AA", "TT")


BARCODES = """
barcode | oligo_name | dna_count_1 | rna_count_1 | dna_count_2 | rna_count_2
AAAA | r | 1 | 2 | 3 | 4
CCCC | a1 | 10 | 20 | |
GGGG | r | 5 | | 6 |
TTTT | a2 | | 7 | | 8
ACAC | a1 | | | |
AGAG | control | 9 | 9 | 9 | 9
AAAA | r | 1 | 2 | 3 | 4
"""
BARCODE_MAP = "ID REF ALT\n v1 r a1\n v2 r a2\n v3 r lost\n v4 gone lost\n v1 r a1"


def test_igvf_barcodes(reporter, by_variant):
    table = reporter(BARCODES, variant_map=BARCODE_MAP)
    assert by_variant(table)["v1"] == [6, 10, 9, 0, 2, 20, 4, 0]
    assert table.rows["status"].to_list() == ["ok", "ok", "one_allele_only", "no_dna_reads", "duplicate"]
    assert table.counts.paired
    assert table.counts.barcodes_per_allele.tolist() == [[2, 1], [2, 1], [2, 0], [0, 0], [2, 1]]
    barcodes = table.counts.barcodes
    assert barcodes.dna[barcodes.oligo == barcodes.ref_oligo[1]].tolist() == [[1, 3], [5, 6]]
    assert barcodes.alt_oligo[2] == -1
    assert len(table.metadata.companions) == 1


def test_dna_only_and_rna_only_barcodes_are_kept_and_filters_are_counted(reporter):
    metadata = reporter(BARCODES, variant_map=BARCODE_MAP).metadata
    assert metadata.dropped == {
        "exact repeats of a row": 1,
        "oligos that are in no variant": 1,
        "barcodes of oligos that are in no variant": 1,
        "barcodes with no reads": 1,
    }
    assert "1 were seen only in DNA and 1 only in RNA" in metadata.notes[0]
    filtered = reporter(BARCODES, variant_map=BARCODE_MAP, min_barcode_dna=5)
    assert filtered.metadata.dropped["barcodes with fewer than 5 DNA reads"] == 2
    assert filtered.counts.dna.ref[0].tolist() == [5, 6]


def test_barcode_with_conflicting_counts_is_rejected(reporter):
    with pytest.raises(InvalidInputError, match="Lines 2 and 9 are both 'r AAAA'"):
        reporter(BARCODES + "AAAA | r | 1 | 2 | 3 | 5", variant_map=BARCODE_MAP)


def test_many_element_barcode_rows(reporter):
    rows = np.arange(200_000)
    bases = (
        pl.Series(rows)
        .cast(pl.String)
        .str.zfill(6)
        .str.replace_many(list("0123456789"), ["AA", "AC", "AG", "AT", "CA", "CC", "CG", "CT", "GA", "GC"])
    )
    frame = pl.DataFrame(
        {"element": rows // 200, "allele": rows % 2, "barcode": bases, "DNA": 2, "RNA": rows % 2 + 3}
    )
    name = pl.format("e{}_{}:{}", "element", pl.col("allele").replace_strict({0: "ref", 1: "alt"}), "barcode")
    table = reporter(frame.select(name.alias("id"), "DNA", "RNA").write_csv().encode())
    assert table.rows["variant"].to_list() == [f"e{index}" for index in range(1000)]
    assert (table.counts.barcodes_per_allele == 100).all() and (table.counts.rna.alt == 400).all()
    assert "followed by its barcode" in table.metadata.notes[0]


def test_barcodes_beside_ref_and_alt_columns_are_summed(reporter, by_variant):
    table = reporter("id barcode dna_ref dna_alt rna_ref rna_alt\n v AA 1 2 3 4\n v CC 10 20 30 40")
    assert by_variant(table) == {"v": [11, 22, 33, 44]}


def test_igvf_experiment_uses_raw_counts_and_skips_a_half_measured_replicate(reporter, by_variant):
    table = reporter(
        """replicate oligo_name dna_counts rna_counts dna_normalized rna_normalized log2FoldChange n_bc
        1 o1 1 2 0.1 0.2 1.0 11\n 1 o2 3 4 0.3 0.4 0.4 12\n 1 o3 5 6 0.5 0.6 0.3 13\n 1 o4 7 8 0.7 0.8 0.2 14
        2 o1 9 10 0.1 0.2 1.0 15\n 2 o2 11 12 0.3 0.4 0.4 10\n 2 o3 13 14 0.5 0.6 0.3 9""",
        variant_map=MAP,
    )
    assert by_variant(table) == {"v1": [1, 3, 9, 11, 2, 4, 10, 12], "v2": [5, 7, 0, 0, 6, 8, 0, 0]}
    assert table.counts.paired
    assert table.counts.barcodes_per_allele.tolist() == [[15, 12], [13, 14]]
    assert sum(table.metadata.dropped.values()) == 2


def test_mpracount_compares_alleles_within_a_window_strand_and_haplotype(reporter, by_variant):
    table = reporter(
        "Barcode Oligo s1 s2 s3\n"
        + "\n".join(f"AC{'G' * n} o{n} {n} {10 * n} {100 * n}" for n in range(1, 8)),
        variant_map="""ID SNP project window strand allele haplotype
        o1 rs1 P center fwd alt ref
        o2 rs1 P center fwd ref ref
        o3 rs1 P left fwd ref ref
        o4 rs1 P left fwd alt ref
        o5 rs2 P center fwd ref ref\n o6 rs2 P center fwd alt alt\n o7 NA control center fwd NA NA""",
        sample_map="s1 HEPG2\n s2 K562\n s3 DNA",
        condition="K562",
    )
    counts = by_variant(table)
    assert (counts["rs1:center"], counts["rs1:left"]) == ([200, 100, 20, 10], [300, 400, 30, 40])
    assert table.rows["status"].to_list() == ["ok", "ok", *["one_allele_only"] * 3]


CONDITIONS = "id allele DNA ctrl_RNA1 ctrl_RNA2 drug_RNA1 drug_RNA2\n v ref 1 2 3 4 5\n v alt 6 7 8 9 10"


@pytest.mark.parametrize(
    "content", [CONDITIONS, CONDITIONS.replace("ctrl_RNA", "RNA_ctrl").replace("drug_RNA", "RNA_drug")]
)
def test_conditions_are_pooled_only_on_request(reporter, content):
    with pytest.raises(InvalidInputError, match=r"several conditions: ctrl, drug.*`condition`"):
        reporter(content)
    assert reporter(content, condition="drug").counts.rna.ref.tolist() == [[4, 5]]
    assert reporter(content, rna="*ctrl*").counts.rna.ref.tolist() == [[2, 3]]
    assert "one condition" in reporter(content, condition="*").metadata.notes[0]
    split = reporter(content, several_conditions=True)
    assert [sample.condition for sample in split.samples] == [None, "ctrl", "ctrl", "drug", "drug"]


def test_conditions_in_rows_keep_their_own_dna(reporter):
    content = "id condition dna_ref dna_alt rna_ref rna_alt\n v a 1 2 3 4\n v b 5 6 7 8"
    split = reporter(content, several_conditions=True)
    assert [sample.condition for sample in split.samples] == ["a", "b", "a", "b"]
    assert reporter(content, condition="b").counts.dna.ref.tolist() == [[5]]
    with pytest.raises(InvalidInputError, match="several conditions"):
        reporter(content, rna="rna*")


@pytest.mark.parametrize("options", [{"condition": "K562*"}, {"rna": "K562*RNA"}])
def test_dna_of_unselected_conditions_is_excluded(reporter, options):
    table = reporter(
        "id allele K562_DNA HeLa_DNA K562_WT_RNA HeLa_WT_RNA\n v ref 1 2 3 4\n v alt 5 6 7 8", **options
    )
    assert table.counts.dna.names + table.counts.rna.names == ("K562_DNA", "K562_WT_RNA")
    assert "HeLa_DNA" in table.metadata.notes[-1]


@pytest.mark.parametrize("samples", ["RNA_day1 RNA_day7", "RNA_T_0 RNA_T_24", "RNA_K562 RNA_HepG2"])
def test_times_and_cell_lines_are_not_replicates(reporter, samples):
    with pytest.raises(InvalidInputError, match="several conditions"):
        reporter(f"id allele DNA {samples}\n v ref 1 2 3\n v alt 4 5 6")


def test_labels_in_any_letter_case_and_replicates_of_any_name(reporter, by_variant):
    table = reporter(
        """id material replicate allele count
        v DNA first Ref 1\n v dna first ALT 2\n v RNA first REF 3\n v rna first alt 4
        v RNA second ref 5\n v RNA second Alt 6"""
    )
    assert by_variant(table) == {"v": [1, 2, 3, 4, 5, 6]}


def test_count_column_of_only_text_is_reported(reporter):
    with pytest.raises(InvalidInputError, match="Line 2, column 'RNA_2': 'failed'"):
        reporter("id allele DNA_1 RNA_1 RNA_2\n v ref 1 2 failed\n v alt 4 5 failed")


def test_column_constant_within_variants_is_not_a_condition(reporter):
    table = reporter("id tissue dna_ref dna_alt rna_ref rna_alt\n v liver 1 2 3 4\n w lung 5 6 7 8")
    assert table.rows["tissue"].to_list() == ["liver", "lung"]
    assert (table.metadata.layout, table.metadata.roles["tissue"]) == ("Wide: one row a variant", "carried")


def test_pairing_can_be_declared(reporter):
    assert reporter("v 2 1 2 3 4 2 5 6 7 8", paired=True).counts.paired
    with pytest.raises(InvalidInputError, match="as many DNA replicates"):
        reporter("v 1 1 2 2 5 6 7 8", paired=True)


def test_ids_that_look_like_the_labels_of_alts_are_still_ids(reporter, by_variant):
    rows = "var1 A A 10 11\nvar1 A G 20 21\nvar2 C C 30 31\nvar2 C T 40 41"
    table = reporter(f"variant ref allele dna1 rna1\n{rows}")
    assert by_variant(table) == {"var1": [10, 20, 11, 21], "var2": [30, 40, 31, 41]}


@pytest.mark.parametrize(
    ("layout", "expected"),
    [
        ("bird's own", [("dna1", "1"), ("rna1", "1"), ("rna2", "2")]),
        ("long", [("DNA_1", "1"), ("RNA_1", "1"), ("RNA_2", "2")]),
        ("alleles, non-ref", [("DNA", None), ("RNA_A", "A"), ("RNA_B", "B")]),
        ("wide, all named", [("dna_", None), ("rna_", None), ("rna_2", None)]),
    ],
)
def test_sample_table_has_unique_names_and_replicate_labels(reporter, layout, expected):
    content, options = LAYOUTS[layout]
    dataset = reporter(content, **options)
    assert [(sample.name, sample.replicate) for sample in dataset.samples] == expected
    assert [sample.material for sample in dataset.samples] == ["DNA", "RNA", "RNA"]
    assert dataset.samples.names == dataset.counts.dna.names + dataset.counts.rna.names
    assert dataset.samples.conditions == ()
