"""Benchmarks of each method and peer program on one core, from in-memory counts to calls."""

import pickle
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

import birdbin
from benchmarks import peers
from benchmarks.baseline import compile_paper_model
from benchmarks.inputs import PAPER, PUBLIC_SITES, SHAPES, TEWHEY, BenchmarkInput, Workspace
from benchmarks.timing import format_duration, format_ratio, limit_to_one_core, run_command, time_median
from birdbin.data.sites import SiteCounts
from birdbin.data.variants import ReporterCounts
from birdbin.io.sites.reader import read_sites
from birdbin.models.calling import call_effects
from birdbin.models.registry import EFFECT_METHODS, IMBALANCE_METHODS
from birdbin.numerics.arrays import Columns
from birdbin.options.columns import SiteColumns
from birdbin.options.effects import EffectTest
from birdbin.options.imbalance import ImbalanceTest
from birdbin.stan.toolchain import find_cmdstan
from validation.report import print_table

DIRECT_METHODS = [name for name, method in EFFECT_METHODS.items() if not method.requires_stan]
SITE_METHODS = [name for name, method in IMBALANCE_METHODS.items() if not method.requires_truth]

WITHOUT_AVX512 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Haswell",
}


def run_reporter(workspace: Workspace) -> None:
    """Time every reporter method and peer program."""
    # mpralm needs as many replicates of DNA as of RNA.
    for source, peer_names in [
        (PAPER, ["swift", "bird_stan", "quasar"]),
        (TEWHEY, ["swift", "quasar", "mpralm"]),
    ]:
        counts = workspace.read_counts(source)
        with limit_to_one_core():
            method_timings = {f"`{method}`": _time_method(counts, method) for method in DIRECT_METHODS}
            timings = (
                method_timings
                | {"`bird`, the whole job": _time_job(workspace, source, "bird")}
                | dict(_time_samplers(workspace, source))
                | dict(_time_peers(workspace, source, peer_names))
            )
        print_table(
            f"Reporter methods on one core: {workspace.describe(source)}",
            ["Method", "Per variant", "Over `bird`", "Over `bird-published`"],
            (
                [
                    name,
                    format_duration(time / len(counts)),
                    *(format_ratio(time / method_timings[method]) for method in list(method_timings)[:2]),
                ]
                for name, time in timings.items()
            ),
        )


def run_imbalance(workspace: Workspace) -> None:
    """Time every imbalance method and peer program."""

    def measure_rows() -> Iterator[list[str]]:
        for source in PUBLIC_SITES:
            peer_names = ["npbin", "mixalime"] if source is PUBLIC_SITES[0] else ["npbin"]
            with limit_to_one_core():
                method_timings = {
                    f"`{method}`": _time_method(_read_sites(workspace, source), method)
                    for method in SITE_METHODS
                }
                job_timings = {
                    f"`{method}`, the whole job": _time_job(workspace, source, method)
                    for method in SITE_METHODS[:2]
                }
                timings = method_timings | job_timings | dict(_time_peers(workspace, source, peer_names))
            for name, time in timings.items():
                ratios = (format_ratio(time / method_timings[method]) for method in list(method_timings)[:2])
                yield [workspace.describe(source), name, format_duration(time), *ratios]

    header = ["Data", "Method", "Time", "Over `npbin`", "Over `npbin-published`"]
    print_table("Imbalance methods on one core", header, measure_rows())


def run_shapes(workspace: Workspace) -> None:
    """Time methods at low and high depth, and with rare alleles, many replicates or barcodes."""
    methods = ["bird", "bird-published", "swift", "fisher", "beta-binomial", "quasar"]

    def measure_row(source: BenchmarkInput) -> list[str]:
        counts = workspace.read_counts(source)
        with limit_to_one_core():
            return [
                source.name,
                *(format_duration(_time_method(counts, method) / len(counts)) for method in methods),
            ]

    title = f"Time per variant on one core, in {workspace.count_rows(SHAPES[0]):,} variants"
    print_table(title, ["Design", *(f"`{method}`" for method in methods)], map(measure_row, SHAPES))


def run_portable(workspace: Workspace) -> None:
    """Compare time and results with those of kernels recompiled for AVX2."""
    counts, sites = workspace.read_counts(PAPER), _read_sites(workspace, PUBLIC_SITES[0])
    counts_by_method = dict.fromkeys(["bird", "bird-published", "fisher"], counts) | dict.fromkeys(
        SITE_METHODS[:2], sites
    )
    (pickle_path := workspace.directory / "portable.pickle").write_bytes(pickle.dumps(counts_by_method))
    cache = {"NUMBA_CACHE_DIR": str(workspace.directory / "kernels")}
    run_command(sys.executable, "-m", __name__, pickle_path, env=WITHOUT_AVX512 | cache)
    avx2_runs = pickle.loads(pickle_path.read_bytes())

    def measure_row(method: str, time: float, columns: Columns) -> list[str]:
        avx2_time, avx2_columns = avx2_runs[method]
        differences = [
            np.nanmax(abs(values - avx2_columns[name]), initial=0) for name, values in columns.items()
        ]
        return [f"`{method}`", format_duration(time), format_duration(avx2_time), f"{max(differences):.0e}"]

    header = ["Method", "This processor", "AVX2 alone", "Largest difference in any column"]
    print_table(
        "Without AVX-512",
        header,
        (measure_row(name, *run) for name, run in _run_all(counts_by_method).items()),
    )


def _run_all(counts_by_method: dict[str, ReporterCounts | SiteCounts]) -> dict[str, tuple[float, Columns]]:
    with limit_to_one_core():
        return {
            method: (_time_method(counts, method), _call_method(counts, method))
            for method, counts in counts_by_method.items()
        }


def _call_method(counts: ReporterCounts | SiteCounts, method: str) -> Columns:
    if isinstance(counts, SiteCounts):
        return IMBALANCE_METHODS[method].fit(counts, ImbalanceTest()).columns
    return call_effects(counts, EffectTest(method=method))


def _time_method(counts: ReporterCounts | SiteCounts, method: str) -> float:
    _call_method(counts, method)  # loads its kernels
    return time_median(lambda: _call_method(counts, method), time_budget=0.3)


def _time_job(workspace: Workspace, source: BenchmarkInput, method: str) -> float:
    """Time the analysis from a frame to its result, with its diagnostics."""
    frame = pl.read_csv(
        workspace.get_path(source), separator="\t", null_values="NA", infer_schema_length=None
    )
    birdbin.run_analysis(source.analysis, frame, method=method)  # loads its kernels
    return time_median(lambda: birdbin.run_analysis(source.analysis, frame, method=method), time_budget=1)


def _read_sites(workspace: Workspace, source: BenchmarkInput) -> SiteCounts:
    counts = read_sites(workspace.get_path(source), SiteColumns()).counts
    return counts.take(counts.reads.total.sum(axis=1) >= ImbalanceTest().min_reads)


def _time_samplers(workspace: Workspace, source: BenchmarkInput) -> Iterator[tuple[str, float]]:
    if find_cmdstan():
        subset = workspace.read_counts(source).take(slice(peers.SAMPLED_VARIANT_COUNT))
        yield "`bird-mcmc`", _time_method(subset, "bird-mcmc") * workspace.count_rows(source) / len(subset)
        yield "The paper's model in Stan", peers.time_stan(compile_paper_model(), workspace, source)


def _time_peers(
    workspace: Workspace, source: BenchmarkInput, names: list[str]
) -> Iterator[tuple[str, float]]:
    for name in filter(workspace.peers.get, names):
        yield (
            peers.PEERS[name].title,
            peers.PEERS[name].measure_seconds(workspace.peers[name], workspace, source),
        )


if __name__ == "__main__":  # the subprocess of `run_portable`
    pickle_path = Path(sys.argv[1])
    pickle_path.write_bytes(pickle.dumps(_run_all(pickle.loads(pickle_path.read_bytes()))))
