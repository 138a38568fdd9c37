"""Steps run in this process, for a job whose tasks square numbers."""

import errno
import os
import time
from functools import partial

import polars as pl
import pytest

from birdbin import InvalidInputError
from birdbin.analyses.definition import Analysis
from birdbin.execution import Plan, report_progress
from birdbin.jobs.files import DISK_FULL_MESSAGE
from birdbin.jobs.steps import StepStore
from birdbin.jobs.submission import Submission
from birdbin.results.result import Result
from birdbin.worker.reconciler import reconcile_store
from birdbin.worker.runner import run_next_step
from birdbin.worker.state import ProcessState
from tests.services import run_queued_jobs

computed_inputs = []


def compute_square(number):
    computed_inputs.append(number)
    return number**2


def tabulate_squares(squares):
    table = pl.DataFrame({"square": list(squares)})
    return Result(table, {"job": "simulate", "headline": "Squared."}, {"first": table.head(1)})


@pytest.fixture
def submit(store, monkeypatch):
    def submit_tasks(*tasks):
        plan = Plan(tasks or [partial(compute_square, number) for number in range(4)], tabulate_squares)
        monkeypatch.setattr(Analysis, "plan", lambda *_: plan)
        return store.submit("lab", Submission("simulate"))

    computed_inputs.clear()
    monkeypatch.setattr("birdbin.worker.runner.MAX_INLINE_TASKS", 1)
    return submit_tasks


def run_steps(store, count):
    for _ in range(count):
        assert run_next_step(store, "quick", ProcessState())


def load_squares(store, job):
    assert store.get("lab", job.id).state == "succeeded"
    return store.get_result(job).load().table["square"].to_list()


def test_a_job_of_one_task_is_one_step(store, submit):
    job = submit(partial(compute_square, 3))
    run_steps(store, 1)
    assert load_squares(store, job) == [9]


def test_outputs_are_gathered_in_order_and_only_the_result_is_kept(store, submit):
    job = submit()
    run_queued_jobs(store)
    assert load_squares(store, job) == [0, 1, 4, 9]
    file_names = {path.name for path in store.directory.root.glob("*/**/*") if path.is_file()}
    assert file_names == {"manifest.json", "table.parquet", "table-first.parquet"}


def test_many_tasks_are_batched_and_keep_their_order(store, submit, monkeypatch):
    monkeypatch.setattr("birdbin.worker.runner.BATCH_DIVISOR", 2)
    job = submit(*(partial(compute_square, number) for number in range(7)))
    run_steps(store, 6)  # plan, batches of 3, 2, 1 and 1 tasks, and finish
    assert load_squares(store, job) == [number**2 for number in range(7)]


def test_an_expired_lease_is_reassigned_and_completed_batches_are_not_rerun(store, submit, monkeypatch):
    job = submit()
    run_steps(store, 3)
    monkeypatch.setattr("birdbin.jobs.steps.LEASE_SECONDS", -1)
    StepStore(store.engine).claim("quick")
    run_queued_jobs(store)
    reconcile_store(store, expire_leases=False)
    run_queued_jobs(store)
    assert computed_inputs == [0, 1, 3]
    reconcile_store(store)
    run_queued_jobs(store)
    assert (computed_inputs, load_squares(store, job)) == ([0, 1, 3, 2], [0, 1, 4, 9])


def test_a_job_interrupted_by_an_upgrade_is_planned_again(store, submit, monkeypatch):
    job = submit()
    run_steps(store, 3)
    monkeypatch.setattr("birdbin.worker.scratch._get_version_key", lambda: "next")
    run_queued_jobs(store)
    assert (computed_inputs, load_squares(store, job)) == ([0, 1, 0, 1, 2, 3], [0, 1, 4, 9])


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (InvalidInputError("Line 3 of secret.tsv is short."), "Line 3 of secret.tsv is short."),
        (KeyError("secret"), "bug in birdbin"),
        (MemoryError(), "insufficient memory"),
        (OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)), DISK_FULL_MESSAGE),
    ],
)
def test_an_error_reaches_the_owner_and_not_the_log(store, submit, caplog, error, message):
    def raise_error():
        raise error

    job = submit(raise_error)
    run_queued_jobs(store)
    assert message in store.get("lab", job.id).error
    assert job.id in caplog.text
    assert "secret" not in caplog.text


def test_a_revoked_step_stops_at_its_next_progress_report(store, submit):
    state = ProcessState()
    submit(lambda: (state.revoke_claim(state.claim), report_progress("Computing"), compute_square(2)))
    run_next_step(store, "quick", state)
    assert (computed_inputs, state.claim) == ([], None)


def test_an_error_in_a_revoked_step_does_not_fail_its_job(store, submit):
    state = ProcessState()
    job = submit(lambda: (state.revoke_claim(state.claim), 1 / 0))
    run_next_step(store, "quick", state)
    assert store.get("lab", job.id).state == "running"


def test_a_job_deleted_while_it_runs_leaves_no_file(store, submit):
    job = submit(lambda: store.delete(job.id) or 1)
    run_queued_jobs(store)
    reconcile_store(store)
    assert list(store.directory.root.glob("*/*")) == []


def test_lost_messages_are_resent_without_duplicates(store, submit):
    submit()
    run_steps(store, 1)
    with store.broker.celery.connection_for_write() as connection:
        connection.default_channel.queue_purge("birdbin.quick")
    for _ in range(2):
        reconcile_store(store)
        assert store.broker.count_messages() == {"quick": 4, "long": 0}


def test_only_the_files_of_a_crashed_upload_are_removed(store, submit):
    job = submit()
    run_queued_jobs(store)
    for name in ("crashed", "unknown"):
        (store.directory.jobs / name).mkdir()
    for name in ("crashed", job.id):
        (store.directory.staging / name).mkdir()
        os.utime(store.directory.staging / name, (0, 0))
    reconcile_store(store)
    assert {directory.name for directory in store.directory.jobs.iterdir()} == {job.id, "unknown"}


def test_jobs_expire_only_if_configured_and_only_in_a_final_state(store, submit):
    finished_job = submit()
    run_queued_jobs(store)
    queued_job = submit()
    time.sleep(0.02)
    reconcile_store(store)
    assert store.count_jobs("lab") == 2
    store.settings = store.settings.model_copy(update={"expire_days": 1e-9})
    reconcile_store(store)
    assert store.list_jobs("lab") == [queued_job]
    assert not (store.directory.jobs / finished_job.id).exists()


def test_a_worker_with_another_data_directory_names_the_setting(store, submit):
    job = submit()
    (store.directory.jobs / job.id).rmdir()
    run_queued_jobs(store)
    assert "BIRDBIN_DATA_DIR" in store.get("lab", job.id).error
