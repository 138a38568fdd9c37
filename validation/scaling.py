"""Check that two workers analyse a million variants at least 1.8 times as fast as one, with equal results.

    python -m validation.scaling [COUNTS] [--pairs 5] [--mode embedded|scaled]

Time is measured from the job's acceptance to its end. The serial steps are reported separately, because they
bound the speedup. A shared machine's speed drifts, so runs with one and two workers alternate, and the
speedup is the median over those pairs.
"""

import argparse
import hashlib
import re
import sys
import tempfile
import time
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from statistics import median
from typing import NamedTuple

import birdbin
from validation.report import print_table, report_targets
from validation.servers import Postgres, Redis, Service, Worker, wait_until

MIN_SPEEDUP = 1.8
ACTIONS = ("plan", "piece", "finish")


class Run(NamedTuple):
    """The digest of one job's table, and its timings."""

    digest: str
    seconds: float
    action_seconds: list[float]  # summed for each of ACTIONS


def start_servers(stack, mode, worker_count):
    """Return the service, and the servers that log the steps."""
    directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    if mode == "embedded":
        service = stack.enter_context(Service(directory, workers=worker_count))
        return service, [service]
    redis, postgres = stack.enter_context(Redis(directory)), stack.enter_context(Postgres())
    urls = {"broker_url": redis.url, "database_url": postgres.url}
    service = stack.enter_context(Service(directory, workers=0, **urls))
    return service, [stack.enter_context(Worker(directory, **urls)) for _ in range(worker_count)]


def measure_run(counts, mode, worker_count):
    """Run effects on the file `counts`, in a new service with `worker_count` workers."""
    with ExitStack() as stack:
        service, workers = start_servers(stack, mode, worker_count)
        wait_until(lambda: f"birdbin_worker_cores {worker_count}.0" in service.client.get("/metrics").text)
        time.sleep(3)  # for the processes of the quick queue to finish starting
        job = service.run("effects", counts)
        table = service.download_result(job["id"])
        wait_until(lambda: any("finish 0" in worker.log for worker in workers))
        steps = re.findall(
            r"(\w+) \d+ attempt \d+: done in (\S+) s", "".join(worker.log for worker in workers)
        )
    created_at, finished_at = (datetime.fromisoformat(job[key]) for key in ("created_at", "finished_at"))
    action_seconds = [sum(float(seconds) for name, seconds in steps if name == action) for action in ACTIONS]
    return Run(hashlib.sha256(table).hexdigest(), (finished_at - created_at).total_seconds(), action_seconds)


def measure_speedup(counts, mode, pair_count, targets):
    """Return one row of the report, and add the outcomes for `mode` to `targets`."""
    pairs = [(measure_run(counts, mode, 1), measure_run(counts, mode, 2)) for _ in range(pair_count)]
    speedups = [one.seconds / two.seconds for one, two in pairs]
    targets[f"{mode}: {MIN_SPEEDUP} times as fast"] = median(speedups) >= MIN_SPEEDUP
    targets[f"{mode}: the same result"] = len({run.digest for pair in pairs for run in pair}) == 1

    def format_medians(get_seconds):
        return ", ".join(f"{median(map(get_seconds, runs)):.1f} s" for runs in zip(*pairs, strict=True))

    return [
        mode,
        f"{median(speedups):.2f} ({min(speedups):.2f} to {max(speedups):.2f})",
        format_medians(lambda run: run.seconds),
        *(
            format_medians(lambda run, index=index: run.action_seconds[index])
            for index in range(len(ACTIONS))
        ),
    ]


def main():
    """Print the report, and exit with status 1 if a check fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("counts", nargs="?", type=Path, help="by default, a million simulated variants")
    parser.add_argument("--pairs", type=int, default=5)
    parser.add_argument("--mode", choices=["embedded", "scaled"], action="append")
    arguments, targets = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as directory:
        if not (counts := arguments.counts):
            counts = Path(directory, "counts.tsv")
            birdbin.simulate(variants=1_000_000).table.write_csv(counts, separator="\t")
        print_table(
            "Median times with one worker, and with two",
            ["Mode", "Gain", "Time", "Planning", "Pieces, summed", "Finishing"],
            (
                measure_speedup(counts, mode, arguments.pairs, targets)
                for mode in arguments.mode or ["embedded", "scaled"]
            ),
        )
    sys.exit(report_targets(targets))


if __name__ == "__main__":
    main()
