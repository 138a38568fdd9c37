import pytest

from birdbin.io.preview import inspect_source
from birdbin.options.columns import InspectOptions


@pytest.fixture
def inspect_content(saved):
    return lambda content, **options: inspect_source(saved(content), InspectOptions(**options))


def test_inspection_reports_layout_roles_and_counts(inspect_content):
    inspection = inspect_content(
        "Counts\n id allele barcode gene DNA RNA\n v ref AA g 1 2\n v alt CC g 3 4\n v alt GG g 0 0"
    )
    assert (inspection["job"], inspection["layout"], inspection["rows"], inspection["barcodes"]) == (
        "effects",
        "One row a barcode",
        1,
        2,
    )
    assert [column["role"] for column in inspection["columns"]] == [
        "variant",
        "allele",
        "barcode",
        "carried",
        "DNA counts",
        "RNA counts",
    ]
    assert inspection["first_rows"][0] == ["v", "ref", "AA", "g", "1", "2"]
    assert inspection["read_as"]["rows"] == [["v", "ok", "g", 1, 3, 2, 4]]
    assert [(replicate["material"], replicate["reads"]) for replicate in inspection["replicates"]] == [
        ("DNA", 4),
        ("RNA", 6),
    ]
    assert inspection["dropped"] == {"barcodes with no reads": 1}
    assert inspection["notes"] == ["Skipped above the table: 'Counts'."]


@pytest.mark.parametrize(
    ("content", "job"),
    [
        ("id dna_ref dna_alt rna_ref rna_alt\n v 1 2 3 4", "effects"),
        ("id dna_ref dna_alt a_rna_1_ref a_rna_1_alt b_rna_1_ref b_rna_1_alt\n v 1 2 3 4 5 6", "compare"),
        ("id gdna_ref gdna_alt rna_ref rna_alt\n v 1 2 3 4", "imbalance"),
        ("id dna_ref dna_alt ref_count alt_count\n v 1 2 3 4", "imbalance"),
        ("id type sample ref alt\n v SNP s1 1 2", "imbalance"),
        ("id sample ref alt\n v DNA 1 2\n v RNA 3 4", "effects"),
    ],
)
def test_job_is_inferred_from_columns(inspect_content, content, job):
    inspection = inspect_content(content)
    assert (inspection["job"], inspection["problem"]) == (job, None)


def test_dna_with_unclassified_samples_reports_missing_rna(inspect_content):
    inspection = inspect_content("id dna1_ref dna1_alt dex1_ref dex1_alt\n v 1 2 3 4")
    assert inspection["job"] == "effects" and "recognised as RNA" in inspection["problem"]


def test_the_job_can_be_given(inspect_content):
    assert inspect_content("id dna_ref dna_alt rna_ref rna_alt\n v 1 2 3 4", job="imbalance")[
        "layout"
    ].startswith("Plain")


def test_unknown_columns_are_listed_and_resolved_by_role_options(inspect_content):
    content = "n a b c d\n v 1 2 3 4"
    inspection = inspect_content(content)
    assert not inspection["understood"] and "n, a, b, c, d" in inspection["problem"]
    assert [column["name"] for column in inspection["columns"]] == list("nabcd")
    assert inspection["first_rows"] == [["v", "1", "2", "3", "4"]]

    given = {"variant_column": "n", "dna": "a,b", "rna": "c,d", "ref_column": "a,c", "alt_column": "b,d"}
    columns = inspect_content(content, **given)["columns"]
    assert {
        option: ",".join(c["name"] for c in columns if option in c["options"]) for option in given
    } == given


def test_reads_are_summed_over_the_samples_of_a_sheet(inspect_content, saved):
    content, sheet = "id T_ref T_alt U_ref U_alt\n a 1 2 3 4", saved("sample individual\n T n/a\n U n/a")
    inspection = inspect_content(content, sample_sheet=sheet)
    assert [replicate["reads"] for replicate in inspection["replicates"]] == [10]
    assert [row["individual"] for row in inspection["sample_sheet"]] == [None, None]


@pytest.mark.parametrize("header", ["DNA_1 DNA_2 RNA_1 RNA_2", "MT_DNA WT_DNA MT_RNA WT_RNA"])
def test_a_table_without_alleles_points_to_estimate_activity(inspect_content, header):
    content = f"element {header}\n a 1 2 3 4\n b 5 6 7 9"
    assert "`estimate-activity`" in inspect_content(content)["problem"]
    assert inspect_content(content, job="estimate-activity")["rows"] == 2
