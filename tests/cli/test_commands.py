import json
import subprocess
import sys

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import birdbin
from birdbin.analyses.registry import ANALYSES
from birdbin.cli import main
from birdbin.cli.program import list_deferred_commands


@pytest.fixture
def run(monkeypatch, capfd, tmp_path):
    """Return a function that runs a command in-process, and returns its exit code, stdout and stderr."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gc.freeze", lambda: None)  # the test process continues

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["birdbin", *line.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capfd.readouterr()

    run_command("simulate --variants 50 --rna-replicates 3 -o counts.tsv")
    return run_command


def test_a_job_prints_its_table_and_its_messages_on_separate_streams(run):
    exit_code, stdout, stderr = run("effects counts.tsv")
    result = birdbin.effects("counts.tsv")
    assert not exit_code
    assert pl.read_csv(stdout.encode(), separator="\t")["log2_effect"].to_list() == pytest.approx(
        result.table["log2_effect"].to_list(), rel=1e-5
    )
    assert result.summary["headline"] in stderr


def test_a_dash_for_the_output_is_standard_output(run, tmp_path):
    assert run("effects counts.tsv -o - --format csv")[1].startswith("variant,status,")
    assert not (tmp_path / "-").exists()


def test_every_output_is_written(run, tmp_path):
    run(
        "effects counts.tsv --min_effect 1.1 -o r.parquet "
        "--summary s.json --report r.html --table replicates=x.csv"
    )
    assert_frame_equal(pl.read_parquet("r.parquet"), birdbin.effects("counts.tsv", min_effect=1.1).table)
    assert json.loads((tmp_path / "s.json").read_text())["options"]["min_effect"] == 1.1
    assert "<html" in (tmp_path / "r.html").read_text()
    assert len(pl.read_csv("x.csv")) == 50


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("effects absent.tsv -o out.tsv", "absent.tsv"),
        ("effects counts.tsv --fdr 2 -o out.tsv", "fdr"),
        ("effects counts.tsv --method nope -o out.tsv", "bird-published"),
        ("effects counts.tsv -o out.docx", "tsv"),
        ("effects counts.tsv -o out.bed", "cannot write bed"),
        ("effects counts.tsv -o out.tsv --report nowhere/r.html", "no directory"),
        ("effects counts.tsv -o out.tsv --table regions=r.tsv", "replicates"),
        ("effects counts.tsv -o counts.tsv", "already reads"),
    ],
)
def test_an_error_names_its_cause_and_writes_nothing(run, tmp_path, line, cause):
    before = (tmp_path / "counts.tsv").read_bytes()
    exit_code, stdout, _ = run(line)
    assert cause in exit_code
    assert not stdout
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == {"counts.tsv": before}


def test_the_calculator_prints_text_or_json(run):
    answer = birdbin.solve(solve_for="reads", theta=2)
    assert answer.sentence in run("solve --for reads --theta 2")[1]
    assert json.loads(run("solve --theta 2 --json")[1])["rna_reads"] == answer.rna_reads


def test_inspect_describes_a_file_and_fails_on_an_ambiguous_one(run, tmp_path):
    assert "50 ok" in run("inspect counts.tsv")[1]
    (tmp_path / "odd.tsv").write_text("name\ta\x1b[2J\tb\nx\t1\t2\n")
    exit_code, stdout, _ = run("inspect odd.tsv")
    assert exit_code
    assert "\x1b" not in exit_code + stdout


@pytest.mark.parametrize("name", list_deferred_commands())
def test_every_option_has_help(name):
    assert all(item.help for item in list_deferred_commands()[name].build().params)


@pytest.mark.parametrize("name", ["toy-effects", "toy_effects"])
def test_a_registered_analysis_gets_a_command(run, monkeypatch, name):
    analysis = type("ToyAnalysis", (type(ANALYSES["effects"]),), {"name": name})()
    monkeypatch.setitem(ANALYSES, name, analysis)
    assert name in run("--help")[1]
    assert run(f"{name} counts.tsv --method ratio") == run("effects counts.tsv --method ratio")


def test_standard_input_through_a_real_pipe():
    program = f"{sys.executable} -m birdbin"
    shell = f"{program} simulate --variants 20 | {program} effects - --method ratio"
    assert len(subprocess.check_output(shell, shell=True).splitlines()) == 21


@pytest.mark.parametrize(
    ("arguments", "excluded_modules"), [("--help", "pydantic numpy polars"), ("power", "numba polars")]
)
def test_quick_commands_load_no_heavy_library(arguments, excluded_modules):
    completed = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "birdbin", arguments], capture_output=True, text=True
    )
    assert completed.returncode == 0
    assert not set(excluded_modules.split()) & set(completed.stderr.split())
