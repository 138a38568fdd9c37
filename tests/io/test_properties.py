"""Property-based tests of the readers."""

import gzip
import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from birdbin import InvalidInputError
from birdbin.io.preview import inspect_source
from birdbin.options.columns import InspectOptions

IDS = st.sampled_from(["a", "b", "c", "007", "7", "1E5", "NA", "=A1", "<b>", "x y", "#3", "ref", "DNA"])
VARIANTS = st.lists(st.tuples(IDS, st.tuples(*[st.sampled_from([0, 1, 10**9])] * 4)), min_size=1, max_size=6)
LAYOUTS = [
    ("variant,dna_ref,dna_alt,rna_ref,rna_alt", ["{0},{1},{2},{3},{4}"]),
    ("", ["{0},1,{1},{2},1,{3},{4}"]),
    ("variant,allele,dna,rna", ["{0},alt,{2},{4}", "{0},ref,{1},{3}"]),
    ("variant,allele,barcode,dna,rna", ["{0},ref,AC,{1},{3}", "{0},alt,GT,{2},{4}"]),
    ("variant,material,ref,alt", ["{0},DNA,{1},{2}", "{0},RNA,{3},{4}"]),
]


@settings(max_examples=150)
@given(VARIANTS, st.sampled_from(LAYOUTS), st.sampled_from(",;\t"))
def test_each_variant_appears_once_or_the_file_is_rejected(reporter, by_variant, variants, layout, separator):
    header, templates = layout
    lines = [header, *(template.format(name, *counts) for name, counts in variants for template in templates)]
    conflicts = len(set(variants)) > len(dict(variants))
    try:
        table = reporter("\n".join(lines).replace(",", separator).encode())
    except InvalidInputError as error:
        assert conflicts and "disagree" in str(error)
        return
    assert not conflicts
    assert [name for name, status in table.rows.rows() if status != "duplicate"] == list(dict(variants))
    assert by_variant(table) == {name: list(counts) for name, counts in variants}


@given(
    st.lists(st.tuples(st.integers(1, 4), st.sampled_from("CG"), st.integers(0, 1)), min_size=1, max_size=6)
)
def test_each_site_appears_once_or_the_file_is_rejected(sites, rows):
    content = "chr pos ref alt ref_count alt_count\n" + "\n".join(
        f"1 {index} A {alt} 5 {n}" for index, alt, n in rows
    )
    keys = list(dict.fromkeys(row[:2] for row in rows))
    try:
        table = sites(content)
    except InvalidInputError:
        assert len(set(rows)) > len(keys)
        return
    assert len(table.rows) == len(rows) and len(set(rows)) == len(keys)
    assert table.rows.filter(status="ok").select("pos", "alt").rows() == keys


SEEDS = [
    *(
        "\n".join([header, *(t.format(f"v{n}", n, 20, 30, 40) for n in range(3) for t in rows)]).encode()
        for header, rows in LAYOUTS
    ),
    b"chr\tlocation\tm\txm\nchr1\t5\t10\t3\nchr1\t9\t12\t4\n",
    b"chr1 100 A C 0|1 7 3 0\nchr2 200 G T 1|0 4 9 1\n",
    b"id\tchrom\tpos\tsample\trep\tRAF\tref_count\talt_count\na\t1\t5\ts\t1\t0.5\t3\t4\na\t1\t5\ts\t2\t0.5\t5\t6\n",
    b"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ts\n1\t5\t.\tA\tC,G\t.\t.\t.\tGT:AD\t0|2:1,2,3\n",
]
FRAGMENTS = [
    b"",
    b"\n",
    b"\t",
    b",",
    b" ",
    b'"',
    b"#",
    b".",
    b"-",
    b"\0",
    b"\xff",
    b"9" * 25,
    b"NA",
    b"ref",
    b"status",
    b"*",
    b"^",
    b"$",
]


@st.composite
def draw_corrupted_table(draw):
    content = draw(st.sampled_from(SEEDS))
    for _ in range(draw(st.integers(1, 4))):
        index = draw(st.integers(0, len(content)))
        content = (
            content[:index] + draw(st.sampled_from(FRAGMENTS)) + content[index + draw(st.integers(0, 8)) :]
        )
    return content


MAGIC = st.sampled_from(
    [b"", b"\x1f\x8b", b"PK\3\4", b"PAR1", b"\xd0\xcf\x11\xe0", b"x\x9c", b"\xef\xbb\xbf"]
)
ANY_BYTES = (
    st.builds(bytes.__add__, MAGIC, st.binary()) | st.text().map(str.encode) | st.binary().map(gzip.compress)
)


@settings(max_examples=400)
@given(
    ANY_BYTES | draw_corrupted_table() | draw_corrupted_table(),
    st.sampled_from([None, "effects", "imbalance"]),
)
def test_any_bytes_give_a_table_or_invalid_input_error(saved, content, job):
    with suppress(InvalidInputError):
        inspection = inspect_source(saved(content), InspectOptions(job=job))
        assert inspection["understood"] == (inspection["problem"] is None) == bool(inspection["rows"])
        json.dumps(inspection, allow_nan=False)
