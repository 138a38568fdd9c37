import ast
import shlex
import subprocess
import sys

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

import birdbin
from birdbin.reporting.invocation import Invocation


def test_command_and_python_reproduce_result(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    name = "-it's $(a) file.tsv"
    birdbin.simulate(variants=50).table.write_csv(name, separator="\t")
    result = birdbin.effects(name, method="fisher", fdr=0.2, rna=["rna1*", "rna2*"])
    invocation = Invocation.from_summary(result.summary)
    assert invocation.options == {"method": "fisher", "fdr": 0.2, "rna": ["rna1*", "rna2*"]}

    subprocess.run(f"{shlex.quote(sys.executable)} -m {invocation.format_command()}", shell=True, check=True)
    assert pl.read_csv("result.tsv", separator="\t")["call"].equals(result.table["call"])
    namespace = {}
    exec(invocation.format_python(), namespace)
    assert namespace["result"].table.equals(result.table)


def test_files_of_one_name_get_distinct_paths(tmp_path):
    paths = [tmp_path / directory / "sites.tsv" for directory in ("liver", "lung")]
    for seed, path in enumerate(paths):
        path.parent.mkdir()
        birdbin.write(birdbin.simulate(study="imbalance", variants=30, seed=seed), path)
    summary = birdbin.imbalance(paths, method="binomial").summary
    assert Invocation.from_summary(summary).file_names == ["1/sites.tsv", "2/sites.tsv"]


@given(st.text(min_size=1))
def test_option_text_is_quoted_as_one_argument(text):
    invocation = Invocation("effects", ["a.tsv"], {"sheet": text})
    assert shlex.split(invocation.format_command())[3:5] == ["--sheet", text]
    assert shlex.split(invocation.format_curl("http://lab/", False))[3:5] == [
        "--form-string",
        f"sheet={text}",
    ]
    assert ast.parse(invocation.format_python()).body[1].value.keywords[0].value.value == text


def test_curl_escapes_file_names():
    invocation = Invocation("effects", ['a;type="b".tsv'], {"variant_map": "map.tsv"})
    assert shlex.split(invocation.format_curl("http://lab/", True)) == [
        *("curl", "-H", "Authorization: Bearer $KEY"),
        *("-F", r'counts=@"a;type=\"b\".tsv"', "-F", 'variant_map=@"map.tsv"'),
        "http://lab/api/v1/jobs/effects",
    ]
