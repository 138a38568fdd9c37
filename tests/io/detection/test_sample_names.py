import pytest

from birdbin.io.detection.sample_names import parse_count_name, split_sample_name
from birdbin.io.patterns import match_names


@pytest.mark.parametrize(
    ("name", "material", "allele"),
    [
        ("dna1_ref", "DNA", "ref"),
        ("DNA_ref_1", "DNA", "ref"),
        ("ref.dna.rep1", "DNA", "ref"),
        ("DNAREF2", "DNA", "ref"),
        ("inputCountAlt", "DNA", "alt"),
        ("plasmid_r1", "DNA", None),
        ("pDNA 3", "DNA", None),
        ("cDNA", "RNA", None),
        ("CDNA_MUT", "RNA", "alt"),
        ("c-DNA", "RNA", None),
        ("output (Non-Ref)", "RNA", "alt"),
        ("K562_CTRL_RNA1", "RNA", None),
        ("ctrlRNA2", "RNA", None),
        ("input_RNA", "RNA", None),
        ("WT_mRNA1_alt", "RNA", "alt"),
        ("RefCount", None, "ref"),
        ("rna_dna_ratio", None, None),
        ("ref_alt", None, None),
        ("internal", None, None),
        ("refseq_gene", None, None),
        ("alternation", None, None),
        ("A", None, None),
    ],
)
def test_material_and_allele_are_parsed_from_names(name, material, allele):
    assert (parse_count_name(name).material, parse_count_name(name).allele) == (material, allele)


@pytest.mark.parametrize(
    ("sample", "group"),
    [
        ("rna1", ""),
        ("RNA_B", ""),
        ("cDNA_r2", ""),
        ("RNA_bio1_tech2", ""),
        ("RNA_3_S7_L001", ""),
        ("K562_CTRL_RNA1", "K562_CTRL"),
        ("HepG2_RNA_2", "HepG2"),
        ("rna_24h_rep1", "24h"),
        ("RNA_A_1", "A"),
        ("sample_2", "sample_2"),
    ],
)
def test_a_group_is_a_name_without_its_replicate(sample, group):
    assert split_sample_name(sample)[0] == group


def test_an_exact_name_is_not_a_glob():
    assert match_names(["a[1]", "a1", "A2"], ["a[1]"]) == ["a[1]"]
    assert match_names(["a[1]", "a1", "A2"], ["a?"]) == ["a1", "A2"]
