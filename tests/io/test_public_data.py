"""Public datasets, checked against independently computed sums."""

import csv

import pytest

from birdbin.io.preview import inspect_source
from birdbin.options.columns import InspectOptions


@pytest.mark.parametrize(
    ("name", "job", "rows"),
    [
        ("bird/example-inputs.txt", "effects", 1000),
        ("bird/example-nulls.txt", "effects", 1000),
        ("bird/lentimpra_summed.tsv", "effects", 662),
        ("bird/tewhey2016.tsv", "effects", 3746),
        ("bird/ulirsch2016_barcodes.tsv", "effects", 100),
        ("formats/alleleseq_counts.txt", "imbalance", 85),
        ("formats/gatk.vcf", "imbalance", 37 * 7),
        ("formats/gatk_asereadcounter.table", "imbalance", 4),
        ("formats/quasar.in.gz", "imbalance", 8682),
        ("npbin/data_atac.txt", "imbalance", 39659),
        ("npbin/data_ctcf.txt", "imbalance", 19782),
        ("npbin/data_dnase.txt", "imbalance", 28942),
        ("npbin/faire_t47d.tsv", "imbalance", 1622),
        ("npbin/k562_dnase.bed", "imbalance", 42327),
    ],
)
def test_every_count_file_reads(shared, name, job, rows):
    inspection = inspect_source(shared / "data" / name, InspectOptions())
    assert (inspection["problem"], inspection["job"], inspection["rows"]) == (None, job, rows)


@pytest.mark.parametrize(
    "name",
    [
        "bird/lentimpra_barcodes.tsv.gz",
        "formats/igvf_barcodes.tsv.gz",
        "formats/igvf_experiment.tsv.gz",
        "formats/mpracount_counts.out",
    ],
)
def test_oligo_table_error_names_the_missing_variant_map(shared, name):
    assert (
        "needs its companion as `variant_map`"
        in inspect_source(shared / "data" / name, InspectOptions())["problem"]
    )


def test_lentimpra_barcodes_sum_to_the_summed_table(shared, reporter, by_variant):
    directory = shared / "data" / "bird"
    table = reporter(
        directory / "lentimpra_barcodes.tsv.gz", variant_map=directory / "lentimpra_variant_map.tsv"
    )
    with (directory / "lentimpra_summed.tsv").open() as lines:
        summed = {
            name: list(map(int, counts)) for name, *counts in list(csv.reader(lines, delimiter="\t"))[1:]
        }
    counts, statuses = by_variant(table), dict(table.rows.select("variant", "status").rows())
    assert {name: counts[name] for name, status in statuses.items() if status == "ok"} == summed
    assert list(statuses.values()).count("one_allele_only") == 334


def test_ulirsch_barcodes_sum_by_allele(shared, reporter, by_variant):
    path, sums = shared / "data" / "bird" / "ulirsch2016_barcodes.tsv", {}
    for line in path.read_text().splitlines()[1:]:
        name, allele, _, *counts = line.split("\t")
        for index, count in enumerate(counts):
            sums.setdefault(name, [0] * 16)[2 * index + (allele != "Ref")] += int(count)
    assert by_variant(reporter(path)) == sums


def test_gatk_vcf_heterozygotes(shared, sites):
    path = shared / "data" / "formats" / "gatk.vcf"
    calls = [
        call.split(":")
        for line in path.read_text().splitlines()
        if line[0] != "#"
        for call in line.split("\t")[9:]
    ]
    table = sites(path)
    reads = table.counts.reads.take((table.rows["status"] == "ok").to_numpy())
    assert [f"{ref},{alt}" for ref, alt in zip(reads.ref[:, 0], reads.alt[:, 0], strict=True)] == [
        call[1] for call in calls if call[0] == "0/1"
    ]
