"""Check for 5xx responses and calculator latency while 50 clients upload and poll concurrently.

    python -m validation.load [--clients 50] [--seconds 30] [--mode embedded|scaled]

Each client uploads counts, polls its job twice a second, downloads the result, and repeats. The jobs cycle
through 1,000 variants for effects, and a small job of every analysis. One more client sends the calculator
ten requests a second, each for a different design.
"""

import argparse
import asyncio
import random
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import httpx
import numpy as np

import birdbin
from validation.job_cases import JobCase, build_upload_cases
from validation.report import print_table, report_targets
from validation.servers import UNFINISHED_STATES, Postgres, Redis, Service, wait_until

MAX_P95_MS = 300


class LoadGenerator:
    """Concurrent clients of `url` for `seconds`, with their status codes, job states and latencies."""

    def __init__(self, url, cases, seconds):
        self.url, self.cases, self.deadline = url, cycle(cases), time.monotonic() + seconds
        self.status_counts, self.state_counts, self.latencies_ms = (
            Counter(),
            Counter(),
            {"power": [], "solve": []},
        )

    def _create_client(self):
        async def count_response(response):
            self.status_counts[response.status_code] += 1

        return httpx.AsyncClient(
            base_url=self.url,
            timeout=300,
            verify=False,
            event_hooks={"response": [count_response]},
        )

    async def _run_jobs(self):
        async with self._create_client() as client:
            while time.monotonic() < self.deadline:
                job = (await client.post(**next(self.cases).build_request())).json()
                while job.get("state") in UNFINISHED_STATES:
                    await asyncio.sleep(0.5)
                    job = (await client.get(f"/api/v1/jobs/{job['id']}")).json()
                self.state_counts[job.get("state")] += 1
                if job.get("state") == "succeeded":
                    await client.get(f"/api/v1/jobs/{job['id']}/result.tsv")

    async def _query_calculator(self):
        rng = random.Random(0)
        async with self._create_client() as client:
            while time.monotonic() < self.deadline:
                for route, latencies_ms in self.latencies_ms.items():
                    design, start_time = {"theta": rng.uniform(1.3, 2)}, time.monotonic()
                    (await client.post(f"/api/v1/{route}", json=design)).raise_for_status()
                    latencies_ms.append(1000 * (time.monotonic() - start_time))
                    await asyncio.sleep(0.1)

    async def run(self, client_count):
        """Run `client_count` job clients and one calculator client until the deadline."""
        await asyncio.gather(self._query_calculator(), *(self._run_jobs() for _ in range(client_count)))


def run_trial(mode, client_count, seconds, cases):
    """Start a service in `mode`, put it under load, and return one row of the report."""
    with ExitStack() as stack:
        directory, settings = Path(stack.enter_context(tempfile.TemporaryDirectory())), {"workers": 2}
        if mode == "scaled":
            settings["broker_url"] = stack.enter_context(Redis(directory)).url
            settings["database_url"] = stack.enter_context(Postgres()).url
        service = stack.enter_context(Service(directory, **settings))
        wait_until(service.is_ready)
        load = LoadGenerator(service.url, cases, seconds)
        asyncio.run(load.run(client_count))
    return {
        "Mode": mode,
        "Clients": client_count,
        "Requests": load.status_counts.total(),
        "5xx": sum(count for status, count in load.status_counts.items() if status >= 500),
        "Jobs": load.state_counts.total(),
        "Succeeded": load.state_counts["succeeded"],
        **{
            f"`{route}` p95 (ms)": round(np.percentile(latencies_ms, 95))
            for route, latencies_ms in load.latencies_ms.items()
        },
    }


def evaluate_targets(row):
    """Return whether `row` meets each target."""
    mode, p95_ms = row["Mode"], max(row["`power` p95 (ms)"], row["`solve` p95 (ms)"])
    return {
        f"{mode}: no 5xx, and no failed job": not row["5xx"] and row["Jobs"] == row["Succeeded"],
        f"{mode}: the calculator's 95th percentile is under {MAX_P95_MS} ms": p95_ms < MAX_P95_MS,
    }


def main():
    """Print the report, and exit with status 1 if a check fails."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clients", type=int, default=50)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--mode", choices=["embedded", "scaled"], action="append")
    arguments = parser.parse_args()
    modes = arguments.mode or ["embedded", "scaled"]
    with tempfile.TemporaryDirectory() as directory:
        birdbin.simulate(variants=1000).table.write_csv(path := Path(directory, "counts.tsv"), separator="\t")
        cases = [JobCase("effects", {}, path), *build_upload_cases(Path(directory))]
        rows = [run_trial(mode, arguments.clients, arguments.seconds, cases) for mode in modes]
    print_table("Under load", list(rows[0]), map(dict.values, rows))
    sys.exit(max(report_targets(evaluate_targets(row)) for row in rows))


if __name__ == "__main__":
    main()
