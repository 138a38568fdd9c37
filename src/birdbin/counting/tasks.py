"""Counting in parallel: the partition of each file's sites into tasks, and the process that runs one."""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from math import ceil

import numpy as np
import polars as pl

from birdbin.counting import sweep
from birdbin.counting.files import AlignmentFile, check_reference
from birdbin.counting.variants import SITE_KEY
from birdbin.errors import InvalidInputError
from birdbin.execution import get_thread_count, map_on_threads
from birdbin.formatting import format_list
from birdbin.io.positions import normalize_chromosome
from birdbin.numerics.arrays import Ints

COUNT_COLUMNS = ("ref_count", "alt_count", "other_count")
_MIN_TASK_BYTES = 1 << 23  # Decoding less takes no longer than starting a process.
_MAX_TASK_BYTES = 1 << 27  # a few seconds, which paces progress and balances uneven coverage
_MAX_TASK_SITES = 100_000  # bounds the memory of a process


@dataclass(frozen=True)
class CountRequest:
    """A `file`, and its `sites` in genome order: `SITE_KEY` with its contig names, and their ``row``."""

    file: AlignmentFile
    sites: pl.DataFrame


def build_request(file: AlignmentFile, sites: pl.DataFrame, vcf_lengths: dict[str, int]) -> CountRequest:
    """Return the request for those of `sites` whose contig `file` has, with or without ``chr``.

    A contig whose length differs from that in `vcf_lengths` is of another assembly, and is left out.
    """
    chromosomes, lengths = sites["chromosome"].unique().cast(pl.String).sort(), file.contig_lengths
    by_key = dict(zip(_normalize(list(lengths)), lengths, strict=True))
    contigs = {
        name: name if name in lengths else by_key[key]
        for name, key in zip(chromosomes, _normalize(chromosomes), strict=True)
        if key in by_key
    }
    matching = {name: c for name, c in contigs.items() if vcf_lengths.get(name, lengths[c]) == lengths[c]}
    # Assemblies share the lengths of some small contigs, so a minority of matches is no evidence of identity.
    if 2 * len(matching) < len(contigs):
        differing = format_list([name for name in contigs if name not in matching], 5)
        raise InvalidInputError(
            f"{file.path.name} and the VCF are of different assemblies: the lengths of {differing} differ."
        )
    if len(chromosomes) and not contigs:
        raise InvalidInputError(
            f"{file.path.name} has none of the VCF's contigs ({format_list(chromosomes, 5)}). Its own are: "
            f"{format_list(lengths, 5)}."
        )
    check_reference(file, matching.values())
    contig = pl.col("chromosome").replace_strict(matching, default=None, return_dtype=pl.Categorical)
    sites = sites.select(contig, *SITE_KEY[1:]).with_row_index("row").drop_nulls("chromosome")
    return CountRequest(file, sites.sort(pl.col("chromosome").to_physical(), "position"))


def count_requests(requests: Sequence[CountRequest], read_filter: sweep.ReadFilter) -> list[Ints]:
    """Return `COUNT_COLUMNS` for the sites of each of `requests`, with shape ``(site_count, 3)``."""
    partitions = [_partition(request) for request in requests]
    tasks = [task for partition in partitions for task in partition]
    outputs = iter(map_on_threads(lambda task: _run_process(task, read_filter), tasks, "Counting alleles"))
    empty = np.empty((0, len(COUNT_COLUMNS)), np.int64)
    return [np.concatenate([empty, *islice(outputs, len(partition))]) for partition in partitions]


def _normalize(names: Sequence[str] | pl.Series) -> pl.Series:
    return pl.select(normalize_chromosome(pl.lit(pl.Series(names, dtype=pl.String)))).to_series()


def _partition(request: CountRequest) -> list[CountRequest]:
    """Split by sites, not by reads: the counts then do not depend on the partition."""
    size, site_count, thread_count = request.file.path.stat().st_size, len(request.sites), get_thread_count()
    task_count = ceil(max(size / _MAX_TASK_BYTES, site_count / _MAX_TASK_SITES))
    if size > _MIN_TASK_BYTES * thread_count:
        task_count = thread_count * ceil(task_count / thread_count)
    slices = request.sites.iter_slices(ceil(site_count / task_count)) if site_count else []
    return [CountRequest(request.file, sites) for sites in slices]


def _run_process(request: CountRequest, read_filter: sweep.ReadFilter) -> Ints:
    """Run a new interpreter. Unlike `multiprocessing`, it neither forks nor imports the caller's script."""
    file = request.file
    contigs = request.sites.partition_by("chromosome", as_dict=True)
    task = sweep.SweepTask(
        str(file.path),
        str(file.index_path),
        str(file.reference_path) if file.reference_path else None,
        read_filter,
        {contig: sites.select(SITE_KEY[1:]).rows() for (contig,), sites in contigs.items()},
    )
    process = subprocess.run(
        [sys.executable, "-P", "-c", f"from {sweep.__name__} import main; main()"],
        input=pickle.dumps(task),
        capture_output=True,
        # REF_PATH lists servers from which htslib downloads the references of a CRAM file.
        env=os.environ | {"REF_PATH": os.devnull, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    if process.returncode:
        lines = process.stderr.decode(errors="replace").splitlines() or [f"exit status {process.returncode}"]
        cause = next((line for line in lines if line.startswith("[E::")), lines[-1])  # htslib's first error
        suspects = "its index or `reference`" if file.reference_path else "its index"
        raise InvalidInputError(
            f"{file.path.name} cannot be read: it is corrupt, or does not match {suspects}. ({cause[:300]})"
        )
    return np.frombuffer(process.stdout, np.int64).reshape(-1, len(COUNT_COLUMNS))
