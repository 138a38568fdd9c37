import pytest

from birdbin import InvalidInputError
from birdbin.io.reporter.reader import read_reporter
from birdbin.options.columns import ReporterColumns

RECORDS = """(variant (id rs1)
\t(pool 1 (freq 0.1) (DNA (ref 90) (alt 10)) (RNA (ref 80) (alt 20)) (RNA (ref 70) (alt 21)))
\t(pool 2 (freq 0.5) (DNA (ref 51) (alt 49)) (RNA (ref 30) (alt 60))))
(variant (id 007) (pool 2 (freq 0.2) (DNA (ref 8) (alt 2)) (RNA (ref 7) (alt 3))))
"""


def read_text(text, tmp_path):
    (path := tmp_path / "pools.essex").write_text(text)
    return read_reporter(path, ReporterColumns())


@pytest.mark.parametrize("text", [RECORDS, "\n" + RECORDS.replace("\n", "\r\n").replace(") (", ")(")])
def test_samples_get_their_pools_and_an_absent_pool_has_no_reads(text, tmp_path):
    dataset = read_text(text, tmp_path)
    assert dataset.rows["variant"].to_list() == ["rs1", "007"]
    assert [sample.pool for sample in dataset.samples] == ["1", "2", "1", "1", "2"]
    assert dataset.counts.dna.ref.tolist() == [[90, 51], [0, 8]]
    assert dataset.counts.rna.alt.tolist() == [[20, 21, 60], [0, 0, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (RECORDS.replace("(alt 49)", "(alt 4.9)"), r"Line 3 .* at '\(DNA \(ref 51"),
        (RECORDS.replace("(alt 60))))", "(alt 60)))"), r"Line 4 .* at '\(variant"),
        (RECORDS[:-2], "the end of the file"),
    ],
)
def test_malformed_record_raises_with_its_line(text, message, tmp_path):
    with pytest.raises(InvalidInputError, match=message):
        read_text(text, tmp_path)
