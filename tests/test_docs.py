import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import jsonschema
import polars as pl
import pytest

import birdbin
from birdbin.analyses.registry import ANALYSES
from docs.generate import render_pages

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
ENVIRONMENT = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


def extract_examples(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_examples(page)], ids=lambda page: page.name
)
def test_examples_run_as_written(page, tmp_path):
    """Run a page in one Python process, which passes the shell examples to a shell."""
    steps = [
        code if language == "python" else f"__import__('subprocess').run(['sh', '-ec', {code!r}], check=True)"
        for language, code in extract_examples(page)
    ]
    process = subprocess.run(
        [sys.executable, "-c", "\n".join(steps)],
        cwd=tmp_path,
        env=ENVIRONMENT,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_link_targets_exist(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in PAGES[0].read_text()] == []


def test_the_references_are_current():
    for page, content in render_pages().items():
        assert page.read_text() == content, "Run python -m docs.generate"


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_summary_matches_the_published_schema(analysis):
    run = next(iter(analysis.list_warm_up_runs(all_methods=True)), None)
    sources = [birdbin.simulate(**run.simulation).table] if run and run.simulation else []
    summary = json.loads(json.dumps(analysis.run(sources, run.options if run else {}).summary))
    schema = json.loads((ROOT / "docs/summary.schema.json").read_text())
    jsonschema.validate(summary, schema)
    del summary["headline"]
    assert not jsonschema.Draft202012Validator(schema).is_valid(summary)


def test_snakemake_example_runs(require, shared, tmp_path):
    snakemake = require(shutil.which("snakemake"), "Snakemake")
    (tmp_path / "alignments").symlink_to(shared / "data/alignments")
    (tmp_path / "genotypes.vcf.gz").symlink_to(shared / "data/alignments/genotypes.vcf.gz")
    (snakefile,) = re.findall(
        r"^```snakemake\n(.*?)^```", (ROOT / "docs/workflows.md").read_text(), re.S | re.M
    )
    (tmp_path / "Snakefile").write_text(snakefile)
    process = subprocess.run(
        [snakemake, "--cores", "2"], cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    assert (
        pl.read_csv(tmp_path / "results/imbalance.tsv", separator="\t", infer_schema=False)[
            "sample"
        ].n_unique()
        == 3
    )
    assert (tmp_path / "results/imbalance.html").is_file()
