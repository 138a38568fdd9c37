"""Measure speed and memory, and print Markdown tables. Run it on an idle Linux machine."""

import argparse
import platform
import sys
import time
import traceback
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from llvmlite import binding

from benchmarks import alignments, commands, methods, service
from benchmarks.inputs import Workspace
from benchmarks.peers import PEERS
from birdbin.analyses.warm_up import warm_up
from birdbin.execution import get_thread_count

SUITES = {
    suite.__name__.removeprefix("run_"): suite
    for suite in (
        *(commands.run_quick, commands.run_large, commands.run_formats, alignments.run_alignments),
        *(service.run_interfaces, service.run_serving),
        *(methods.run_shapes, methods.run_portable, methods.run_reporter, methods.run_imbalance),
    )
}


def main() -> int:
    """Run the requested suites, and return 1 if any raised."""
    arguments = _parse_arguments()
    peers = {name: path.absolute() for name in PEERS if (path := getattr(arguments, name))}
    print(_describe_hardware(), flush=True)
    warm_up(all_methods=True)
    has_failed = False
    with TemporaryDirectory(prefix="birdbin-benchmarks-") as directory:
        for name in arguments.suites or SUITES:
            start = time.monotonic()
            try:
                SUITES[name](Workspace(Path(directory), arguments.scale, peers))
            except Exception:  # continue with the remaining suites
                traceback.print_exc()
                has_failed = True
            print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr)
    return int(has_failed)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:12}{suite.__doc__}" for name, suite in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="the suites to run; all by default")
    parser.add_argument("--scale", type=float, default=1, help="multiply every input's row count by this")
    for name, peer in PEERS.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=Path, metavar="PATH", help=peer.path_help)
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"unknown suite {unknown.pop()}; choose from {', '.join(SUITES)}")
    if missing := [path for name in PEERS if (path := getattr(arguments, name)) and not path.exists()]:
        parser.error(f"{missing[0]} does not exist")
    return arguments


def _describe_hardware() -> str:
    model_lines = [
        line for line in Path("/proc/cpuinfo").read_text().splitlines() if line.startswith("model name")
    ]
    processor = model_lines[0].partition(": ")[2] if model_lines else platform.machine()
    vectors = "with" if binding.get_host_cpu_features().get("avx512f") else "without"
    libraries = ", ".join(f"{name} {version(name)}" for name in ("birdbin", "numpy", "numba", "polars"))
    return (
        f"{processor} ({binding.get_host_cpu_name()}, {vectors} AVX-512), {get_thread_count()} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB. Python {platform.python_version()}, {libraries}."
    )


sys.exit(main())
