from concurrent.futures import ThreadPoolExecutor

import pytest

from birdbin.jobs.steps import Action, ClaimLostError, StepStore
from birdbin.jobs.submission import Submission


@pytest.fixture
def steps(store, monkeypatch):
    monkeypatch.setattr("birdbin.jobs.steps.BACKOFF_SECONDS", 0)
    return StepStore(store.engine)


@pytest.fixture
def job(store):
    return store.submit("lab", Submission("simulate"))


def test_concurrent_workers_claim_each_batch_and_the_finish_step_once(store, steps, job):
    steps.split_job(steps.claim("quick").claim, "plan", batch_count=40)

    def claim_all_steps(_):
        claimed = []
        while step := steps.claim("quick"):
            claimed.append((step.action, step.batch_index))
            if step.action == Action.BATCH:
                steps.complete_batch(step.claim)
        return claimed

    with ThreadPoolExecutor(4) as pool:
        claimed = [step for worker_steps in pool.map(claim_all_steps, range(4)) for step in worker_steps]
    assert sorted(claimed) == [("finish", 0), *(("piece", n) for n in range(40))]
    assert store.get("lab", job.id).progress == pytest.approx(0.95)


def test_a_stale_claim_can_change_nothing(store, steps, job):
    stale_claim = steps.claim("quick").claim
    steps.release(stale_claim, crashed=True)
    current_claim, published = steps.claim("quick").claim, []
    for stale_write in (
        lambda: steps.complete_job(stale_claim, "Stale.", lambda: published.append("stale")),
        lambda: steps.fail_job(stale_claim, "Stale."),
        lambda: steps.split_job(stale_claim, "plan", 2),
        lambda: steps.renew_lease(stale_claim, 1, 100, "Stale", 0.1),
    ):
        with pytest.raises(ClaimLostError):
            stale_write()
    steps.complete_job(current_claim, "Current.", lambda: published.append("current"))
    assert (published, store.get("lab", job.id).headline) == (["current"], "Current.")


def test_a_cancelled_job_stays_cancelled(store, steps, job):
    claim = steps.claim("quick").claim
    store.cancel(job.id)
    with pytest.raises(ClaimLostError):
        steps.complete_job(claim, "Too stale_write.", lambda: None)
    assert store.get("lab", job.id).state == "cancelled"
    assert steps.claim("quick") is None


def test_the_third_crash_fails_a_job_and_a_graceful_stop_is_not_counted(store, steps, job):
    for crashed in (True, False, False, True, False):
        steps.release(steps.claim("quick").claim, crashed=crashed)
    assert store.get("lab", job.id).state == "running"
    steps.release(steps.claim("quick").claim, crashed=True)
    assert "died three times" in store.get("lab", job.id).error


def simulate_worker_death(steps, monkeypatch, lease_seconds):
    """Claim one step per lease duration, release the expired leases, and return the claimed job IDs."""
    claimed = []
    for seconds in lease_seconds:
        monkeypatch.setattr("birdbin.jobs.steps.LEASE_SECONDS", seconds)
        claimed += filter(None, [steps.claim("quick")])
    steps.release_expired()
    return [step.job.id for step in claimed]


def test_a_job_that_alone_kills_its_worker_fails_after_three_attempts(store, steps, job, monkeypatch):
    steps.split_job(steps.claim("quick").claim, "plan", batch_count=4)
    for _ in range(3):
        assert simulate_worker_death(steps, monkeypatch, [-1, -1]) == [job.id, job.id]
    assert "died three times" in store.get("lab", job.id).error


@pytest.mark.parametrize("crashing_index", [0, 1])
def test_a_job_that_kills_its_worker_fails_no_other_job(store, steps, monkeypatch, crashing_index):
    jobs = [store.submit("lab", Submission("simulate")).id for _ in range(2)]
    for _ in range(2):
        assert simulate_worker_death(steps, monkeypatch, [-1, 1]) == jobs
    for job_id in jobs:
        if job_id == jobs[crashing_index]:
            assert [simulate_worker_death(steps, monkeypatch, [-1, -1]) for _ in range(3)] == [[job_id]] * 3
        else:
            step = steps.claim("quick")
            assert steps.claim("quick") is None
            steps.complete_job(step.claim, "Done.", lambda: None)
    states = [store.get("lab", job_id).state for job_id in (jobs[crashing_index], jobs[1 - crashing_index])]
    assert states == ["failed", "succeeded"]


def test_a_job_that_kills_its_worker_fails_despite_concurrent_new_jobs(store, steps, job, monkeypatch):
    for _ in range(5):
        other = store.submit("lab", Submission("simulate"))
        assert simulate_worker_death(steps, monkeypatch, [-1, -1]) == [job.id, other.id]
        store.cancel(other.id)
    assert "died three times" in store.get("lab", job.id).error


def test_an_unattributed_crash_is_not_counted_after_two_attributed_ones(store, steps, job, monkeypatch):
    for _ in range(2):
        simulate_worker_death(steps, monkeypatch, [-1])
    store.submit("lab", Submission("simulate"))
    assert len(simulate_worker_death(steps, monkeypatch, [-1, -1])) == 2
    assert steps.claim("quick").job.id == job.id


def test_only_the_last_attempt_backs_off_and_it_blocks_no_new_job(store, steps, job, monkeypatch):
    monkeypatch.setattr("birdbin.jobs.steps.BACKOFF_SECONDS", 3600)
    for _ in range(2):
        steps.release(steps.claim("quick").claim, crashed=True)
    new_job = store.submit("lab", Submission("simulate"))
    assert steps.claim("quick").job.id == new_job.id
    assert steps.claim("quick") is None


def test_a_live_worker_keeps_its_step_when_another_dies(store, steps, job, monkeypatch):
    store.submit("lab", Submission("simulate"))
    live_claim = steps.claim("quick").claim
    simulate_worker_death(steps, monkeypatch, [-1])
    assert steps.count_pending() == {"quick": 1}
    steps.complete_job(live_claim, "Done.", lambda: None)


def test_a_new_job_is_claimed_before_the_remaining_batches_of_a_long_one(store, steps, job):
    steps.split_job(steps.claim("quick").claim, "plan", batch_count=100)
    steps.complete_batch(steps.claim("quick").claim)
    new_job = store.submit("lab", Submission("simulate"))
    assert steps.claim("quick").job.id == new_job.id


def test_lease_renewal_records_progress_and_stops_a_job_at_the_time_limit(store, steps, job):
    claim = steps.claim("quick").claim
    steps.renew_lease(claim, 6, 10, "Reading", 0.1)
    steps.renew_lease(claim, 3, 10, "Fitting", 0.0)
    running = store.get("lab", job.id)
    assert (running.state, running.stage, running.progress) == ("running", "Fitting", 0.1)
    steps.renew_lease(claim, 3, 10, "Fitting", 0.0)
    assert "limit of 10 seconds" in store.get("lab", job.id).error
