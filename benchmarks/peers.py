"""Timing of peer programs, which are installed separately. Each function returns seconds for one input."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import polars as pl

from benchmarks.baseline import sample_as_published
from benchmarks.inputs import BenchmarkInput, Workspace, write_bird_format
from benchmarks.timing import measure_command, run_command, time_call
from birdbin.io.sites.reader import read_sites
from birdbin.models.bird.mcmc.sampler import load_stan_model
from birdbin.options.columns import SiteColumns

SAMPLED_VARIANT_COUNT = 25


class Peer(NamedTuple):
    """A peer program, the help text of its path option, and the function that times it."""

    title: str
    path_help: str
    measure_seconds: Callable[[Path, Workspace, BenchmarkInput], float]


def time_stan(executable: Path, workspace: Workspace, source: BenchmarkInput) -> float:
    """Extrapolate from a few variants, since each is a separate Stan run."""
    load_stan_model(executable)
    subset = workspace.read_counts(source).take(slice(SAMPLED_VARIANT_COUNT))
    return (
        time_call(lambda: list(sample_as_published(subset, executable)))
        * workspace.count_rows(source)
        / len(subset)
    )


def _time_swift(executable: Path, workspace: Workspace, source: BenchmarkInput) -> float:
    counts = write_bird_format(workspace.read_counts(source), workspace.directory / "swift.txt")
    return measure_command(
        executable, counts, 100, 1.25, f"0-{workspace.count_rows(source) - 1}", 1000
    ).seconds


def _time_r_peer(peer: str, counts: Path, peer_path: Path) -> float:
    return float(
        run_command("Rscript", Path(__file__).with_name("peers.R"), peer, counts, peer_path).split()[-1]
    )


def _time_quasar(library: Path, workspace: Workspace, source: BenchmarkInput) -> float:
    return _time_r_peer("quasar", workspace.get_path(source), library)


def _time_mpralm(library: Path, workspace: Workspace, source: BenchmarkInput) -> float:
    return _time_r_peer("mpralm", workspace.get_path(source), library)


def _time_npbin(script: Path, workspace: Workspace, source: BenchmarkInput) -> float:
    _read_site_table(workspace, source).write_csv(counts := workspace.directory / "npbin.tsv", separator="\t")
    return _time_r_peer("npbin", counts, script)


def _time_mixalime(executable: Path, workspace: Workspace, source: BenchmarkInput) -> float:
    """Time its four commands from counts to calls, including their start-up."""
    index = pl.int_range(pl.len())
    sites = _read_site_table(workspace, source).select(
        pl.lit("chr1").alias("#CHROM"),
        START=index,
        END=index + 1,
        ID=pl.format("site{}", index),
        REF=pl.lit("A"),
        ALT=pl.lit("C"),
        REF_COUNTS="ref",
        ALT_COUNTS="alt",
    )
    sites.write_csv(counts := workspace.directory / "mixalime.bed", separator="\t")
    project = workspace.directory / f"mixalime-{source.name}"
    steps = [("create", project, counts), ("fit", project, "NB"), ("test", project), ("combine", project)]
    return sum(measure_command(executable, *step).seconds for step in steps)


def _read_site_table(workspace: Workspace, source: BenchmarkInput) -> pl.DataFrame:
    reads = read_sites(workspace.get_path(source), SiteColumns()).counts.reads.pool()
    return pl.DataFrame({"ref": reads.ref[:, 0], "alt": reads.alt[:, 0]})


PEERS = {
    "swift": Peer("Swift (the authors' C++)", "the BIRD authors' compiled swift", _time_swift),
    "bird_stan": Peer("BIRD (the authors' Stan)", "the BIRD authors' compiled Stan model", time_stan),
    "quasar": Peer("QuASAR-MPRA (R)", "an R library that contains QuASAR", _time_quasar),
    "mpralm": Peer("mpralm (R)", "an R library that contains mpra", _time_mpralm),
    "npbin": Peer("NPBin (the authors' R)", "the NPBin authors' npbin.r", _time_npbin),
    "mixalime": Peer("MIXALIME (whole commands)", "the mixalime command", _time_mixalime),
}
