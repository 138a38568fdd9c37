"""Check that no small file, and no abandoned download, can exhaust the service.

    python -m validation.limits

Three files of about 10 KB, which decode to gigabytes, go to every field of every route that takes a file.
Then four large workbooks are requested and abandoned, and a preview is timed.
"""

import sys
import tempfile
import threading
import time
from contextlib import suppress
from functools import partial
from operator import itemgetter
from pathlib import Path

import httpx
import psutil

import birdbin
from validation.report import get_shared_path, print_table, report_targets
from validation.servers import Service, wait_until

FILE_NAMES = ("far_nodim.xlsx", "stray90M.xlsx", "longtext.parquet")
REQUIRED_FIELDS = ("counts", "pilot")
MAX_SECONDS, MAX_MB = 2, 500


class Monitor(threading.Thread):
    """Samples the peak resident memory of any process of `service`, and the latency of its liveness check."""

    def __init__(self, service):
        super().__init__(daemon=True)
        self.service, self.peak_mb, self.max_latency_seconds, self.is_stopped = service, 0, 0, False

    def run(self):
        """Sample until `is_stopped` is set. A failed check counts as an infinite latency."""
        while not self.is_stopped:
            latency_seconds, is_responding = measure_seconds(self.service.is_responding)
            self.max_latency_seconds = max(
                self.max_latency_seconds, latency_seconds if is_responding else 1e9
            )
            for process in (self.service.process, *self.service.process.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    self.peak_mb = max(self.peak_mb, process.memory_info().rss / 1e6)
            time.sleep(0.05)


def measure_seconds(operation):
    """Return the wall time of `operation`, and its output."""
    start_time = time.monotonic()
    output = operation()
    return time.monotonic() - start_time, output


def list_upload_fields(service):
    """Return each route and field that takes a file, from the OpenAPI document."""
    fields = []
    for route, methods in service.client.get("/openapi.json").json()["paths"].items():
        content = methods.get("post", {}).get("requestBody", {}).get("content", {})
        properties = content.get("multipart/form-data", {}).get("schema", {}).get("properties", {})
        fields += [(route, name) for name, schema in properties.items() if "binary" in str(schema)]
    return fields


def send_files(service, route, paths):
    """Upload `paths` by field, and return the HTTP status or, for an accepted job, its final state."""
    files = {field: (path.name, path.read_bytes()) for field, path in paths.items()}
    response = service.client.post(route, files=files)
    if response.status_code != 202:
        return response.status_code
    job = service.wait_for_job(response.json()["id"])
    return "crashed" if "bug in birdbin" in (job["error"] or "") else job["state"]


def check_small_file(service, path, valid_path):
    """Send `path` in each upload field, beside `valid_path` as any other required file. Return a row."""
    fields, monitor, trials = list_upload_fields(service), Monitor(service), []
    monitor.start()
    for route, field in fields:
        required = {name: valid_path for name in REQUIRED_FIELDS if (route, name) in fields}
        trials.append(measure_seconds(partial(send_files, service, route, required | {field: path})))
    monitor.is_stopped = True
    monitor.join()
    return {
        "File": path.name,
        "Requests": len(trials),
        "Errors": sum(outcome not in (200, 422, "succeeded", "failed") for _, outcome in trials),
        "Slowest (s)": round(max(seconds for seconds, _ in trials), 2),
        "Slowest field": " ".join(fields[trials.index(max(trials, key=itemgetter(0)))]),
        "Largest process (MB)": round(monitor.peak_mb),
        "Slowest `/healthz` (s)": round(monitor.max_latency_seconds, 2),
    }


def time_preview_after_abandoned_downloads(service, valid_path):
    """Return the seconds that a preview takes after four clients give up on large workbooks."""
    for job in [service.run("simulate", variants=100_000, seed=seed) for seed in range(4)]:
        with suppress(httpx.ReadTimeout):
            service.client.get(f"/api/v1/jobs/{job['id']}/result.xlsx", timeout=0.5)
    return measure_seconds(partial(send_files, service, "/api/v1/inspect", {"counts": valid_path}))[0]


def main():
    """Print the report, and exit with status 1 if a target is missed."""
    with tempfile.TemporaryDirectory() as directory, Service(directory, max_job_memory_mb=2000) as service:
        valid_path = Path(directory, "counts.tsv")
        birdbin.simulate(variants=60).table.write_csv(valid_path, separator="\t")
        wait_until(service.is_ready)
        for route, field in list_upload_fields(service):  # loads the kernels, which is not what is timed
            if field in REQUIRED_FIELDS:
                send_files(service, route, {field: valid_path})
        rows = [
            check_small_file(service, get_shared_path(f"cases/{name}"), valid_path) for name in FILE_NAMES
        ]
        preview_seconds = time_preview_after_abandoned_downloads(service, valid_path)
    print_table("Small files that decode to gigabytes", list(rows[0]), map(dict.values, rows))
    print(f"\nAfter four abandoned downloads, a preview took {preview_seconds:.2f} s.")
    targets = {
        f"{row['File']}: read or refused within {MAX_SECONDS} s and {MAX_MB} MB": not row["Errors"]
        and max(row["Slowest (s)"], row["Slowest `/healthz` (s)"]) <= MAX_SECONDS
        and row["Largest process (MB)"] <= MAX_MB
        for row in rows
    }
    targets["abandoned downloads do not delay a preview"] = preview_seconds <= MAX_SECONDS
    sys.exit(report_targets(targets))


if __name__ == "__main__":
    main()
