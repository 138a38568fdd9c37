"""Check that every accepted job ends with exactly one correct result under injected faults.

    python -m validation.faults [--jobs 200] [--mode embedded|scaled] [--seed 0]

Jobs are submitted in rounds, and one fault is injected at a random time in each round. Every result is then
compared with that of the Python API.
"""

import argparse
import io
import os
import random
import re
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from itertools import cycle, islice
from pathlib import Path

import httpx
import polars as pl
import psutil
import sqlalchemy as sql

from birdbin.jobs.database import retry_until_available
from birdbin.jobs.schema import jobs, steps
from birdbin.jobs.settings import Settings
from birdbin.jobs.store import JobStore
from birdbin.jobs.submission import QUEUES
from validation.job_cases import JobCase, build_upload_cases
from validation.report import print_table, report_targets
from validation.servers import Postgres, Redis, Service, Worker, wait_until

JOBS_PER_ROUND = 8
MAX_RECOVERY_SECONDS = 20


def build_cases(directory):
    """Return a job of every analysis for each of two seeds, with their inputs in `directory`."""
    cases = []
    for seed in range(2):
        grid = {"variants": 300, "theta": [1.2, 1.5, 2, 3], "methods": ["bird-published"], "seed": seed}
        cases += build_upload_cases(directory, seed)
        cases += [
            JobCase("simulate", {"variants": 500, "seed": seed}),
            JobCase("roc", grid),
        ]  # roc has batches
    return cases


class Deployment:
    """A running service. Each of its `faults` returns once the servers that it killed are relaunched."""

    def __init__(self, directory, mode, stack, rng):
        self.rng, self.urls = rng, {}
        self.faults = [self._kill_process, self._kill_service, self._clear_broker, self._send_duplicates]
        if mode == "scaled":
            self.redis, self.postgres = stack.enter_context(Redis(directory)), stack.enter_context(Postgres())
            self.urls = {"broker_url": self.redis.url, "database_url": self.postgres.url}
            self.service = stack.enter_context(Service(directory, workers=0, **self.urls))
            self.workers = [stack.enter_context(Worker(directory, **self.urls)) for _ in range(2)]
            self.faults += [self._kill_worker, self._kill_database]
        else:
            self.service = stack.enter_context(Service(directory, workers=2))
            self.workers = [self.service]
        self.store = JobStore.open(Settings(data_dir=directory / "data", **self.urls))
        wait_until(self.service.is_ready)

    def _kill_process(self):
        processes = [process for worker in self.workers for process in worker.list_worker_processes()]
        busy_processes = [process for process in processes if process.status() == psutil.STATUS_RUNNING]
        self.rng.choice(busy_processes or processes).kill()

    def _kill_worker(self):
        _restart_servers([self.rng.choice(self.workers)])

    def _kill_service(self):
        _restart_servers({self.service, *self.workers})

    def _kill_database(self):
        self.postgres.kill()
        time.sleep(self.rng.uniform(0, 3))
        self.postgres.start()

    def _clear_broker(self):
        if self.urls:
            _restart_servers([self.redis])
            return
        with closing(sqlite3.connect(self.store.directory.root / "queue.sqlite", timeout=30)) as queue, queue:
            queue.execute("DELETE FROM kombu_message")

    def _send_duplicates(self):
        for queue in QUEUES:
            self.store.broker.send_notifications(queue, 30)

    def query_rows(self, statement):
        """Return the rows of `statement` as a set of tuples, waiting out a database outage."""

        def execute_statement():
            with self.store.engine.connect() as connection:
                return set(map(tuple, connection.execute(statement)))

        return retry_until_available(execute_statement)

    def get_claims(self):
        """Return the step ID and attempt of each leased step."""
        return self.query_rows(
            sql.select(steps.c.id, steps.c.attempt).where(steps.c.leased_until.is_not(None))
        )

    def get_unfinished_steps(self):
        """Return the IDs of all remaining steps."""
        return self.query_rows(sql.select(steps.c.id))

    def measure_recovery_seconds(self):
        """Wait until every current claim has ended and, if any step remains, one has completed."""
        start_time, claims, step_ids = time.monotonic(), self.get_claims(), self.get_unfinished_steps()
        wait_until(
            lambda: (
                not claims & self.get_claims() and (not step_ids or step_ids - self.get_unfinished_steps())
            ),
            timeout=600,
        )
        return time.monotonic() - start_time

    def count_repeated_steps(self):
        """Return the number of steps that the logs show as completed more than once."""
        logs = "".join(worker.log for worker in self.workers)
        completions = Counter(re.findall(r"job (\w+ \w+ \d+) attempt \d+: done", logs))
        return sum(count > 1 for count in completions.values())


def _restart_servers(servers):
    for server in servers:
        server.kill()
    for server in servers:
        server.launch()


def submit_with_retries(service, case, job_index):
    """Submit `case` under one Idempotency-Key until it is accepted, and return the job's ID."""

    def try_submit():
        with suppress(httpx.TransportError):
            response = service.client.post(
                **case.build_request(), headers={"Idempotency-Key": f"job-{job_index}"}
            )
            return response.status_code != 503 and response.raise_for_status().json()["id"]

    return wait_until(try_submit, timeout=600)


def is_correct(service, job_id, case):
    """Return whether a job succeeds with the table `case.expected`."""
    if (job := service.wait_for_job(job_id))["state"] != "succeeded":
        print(f"{job_id} {job['state']}: {job['error']}", file=sys.stderr)
        return False
    table = pl.read_parquet(io.BytesIO(service.download_result(job_id, "parquet")))
    if not (is_equal := table.equals(case.expected)):
        print(f"{job_id}: the table of this {case.kind} job differs from the Python API's", file=sys.stderr)
    return is_equal


def run_trial(directory, mode, job_count, seed, cases):
    """Run `job_count` jobs under faults, and return one row of the report."""
    rng = random.Random(seed)
    with ExitStack() as stack:
        deployment = Deployment(directory, mode, stack, rng)
        service, submissions, recovery_seconds, faults, interruption_count = deployment.service, [], [], [], 0
        clients = stack.enter_context(ThreadPoolExecutor(2))

        def is_busy_or_drained():
            last_future = submissions[-1][0]
            return deployment.get_claims() or (last_future.done() and not deployment.get_unfinished_steps())

        for job_index, case in enumerate(islice(cycle(rng.sample(cases, len(cases))), job_count)):
            submissions.append((clients.submit(submit_with_retries, service, case, job_index), case))
            if len(submissions) % JOBS_PER_ROUND == 0:
                faults = faults or rng.sample(deployment.faults, len(deployment.faults))
                wait_until(is_busy_or_drained, timeout=600)
                time.sleep(rng.uniform(0, 0.3))
                interruption_count += bool(deployment.get_unfinished_steps())
                (inject_fault := faults.pop())()
                recovery_seconds.append(seconds := deployment.measure_recovery_seconds())
                print(f"{mode}: {inject_fault.__name__}: resumed in {seconds:.1f} s", file=sys.stderr)
                for future, _ in submissions:
                    future.result()
        wait_until(service.is_responding)
        correct_count = sum(is_correct(service, future.result(), case) for future, case in submissions)
        return {
            "Mode": mode,
            "Jobs": job_count,
            "Faults": len(recovery_seconds),
            "Faults during unfinished jobs": interruption_count,
            "Stored jobs": len(deployment.query_rows(sql.select(jobs.c.id))),
            "Correct results": correct_count,
            "Steps completed twice": deployment.count_repeated_steps(),
            "Longest time to resume (s)": f"{max(recovery_seconds):.1f}",
        }


def evaluate_targets(row):
    """Return whether `row` meets each target."""
    mode = row["Mode"]
    return {
        f"{mode}: one correct result per job": row["Jobs"] == row["Stored jobs"] == row["Correct results"],
        f"{mode}: no completed step is rerun": not row["Steps completed twice"],
        f"{mode}: work resumes in time": float(row["Longest time to resume (s)"]) <= MAX_RECOVERY_SECONDS,
    }


def main():
    """Print the report, and exit with status 1 if a target is missed."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=200)
    parser.add_argument("--mode", choices=["embedded", "scaled"], action="append")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TMPDIR"] = directory  # so that the temporary files of killed servers are deleted
        cases = build_cases(Path(directory))
        modes = arguments.mode or ["embedded", "scaled"]
        rows = [
            run_trial(Path(directory, mode), mode, arguments.jobs, arguments.seed, cases) for mode in modes
        ]
    print_table("Jobs under random faults", list(rows[0]), map(dict.values, rows))
    sys.exit(max(report_targets(evaluate_targets(row)) for row in rows))


if __name__ == "__main__":
    main()
