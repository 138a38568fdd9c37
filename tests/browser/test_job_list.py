"""The job list and its buttons, on a service whose jobs run only when a test runs them."""

import pytest
from playwright.sync_api import expect

from tests.services import run_queued_jobs

JOBS = "/api/v1/jobs"


@pytest.fixture
def service(in_process_service):
    return in_process_service


@pytest.fixture
def api(service):
    return service.client


def submit_job(api, name, seed=0):
    return api.post(f"{JOBS}/simulate", json={"variants": 10, "name": name, "seed": seed}).json()["id"]


def test_the_list_follows_every_job(page, api):
    oldest, middle, newest = (submit_job(api, name) for name in ("Oldest", "Middle", "Newest"))
    page.goto("/jobs")
    expect(page.get_by_role("status")).to_contain_text("No worker is running")
    page.get_by_role("searchbox").fill("typing")
    api.post(f"{JOBS}/{newest}/cancel")
    expect(page.locator(".jobs .tag")).to_have_text(["cancelled", "queued", "queued"])
    api.delete(f"{JOBS}/{middle}")
    run_queued_jobs(api.app.state.store)
    expect(page.locator(".jobs .tag")).to_have_text(["cancelled", "succeeded"])
    expect(page.locator(f"#job-{oldest}")).to_contain_text("variants=10")
    expect(page.get_by_role("searchbox")).to_have_value("typing")


def test_deleting_keeps_the_search_and_page(page, api, monkeypatch, check_accessibility):
    monkeypatch.setattr("birdbin.app.pages.job_list.JOBS_PER_PAGE", 2)
    for name in ("HepG2 a", "HepG2 b", "K562", "HepG2 c", "HepG2 d"):
        submit_job(api, name)
    page.goto("/jobs")
    page.get_by_role("searchbox").fill("hepg2")
    page.get_by_label("State").select_option("queued")
    page.get_by_role("button", name="Search").click()
    page.wait_for_url("**state=queued")
    page.get_by_role("link", name="Older").click()
    expect(page.locator(".jobs a")).to_have_text(["HepG2 b", "HepG2 a"])
    check_accessibility()
    page.get_by_role("group", name="HepG2 b").get_by_text("Delete").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(".jobs a")).to_have_text(["HepG2 a"])


def test_double_clicks_act_once(page, api):
    submit_job(api, "Once")
    page.goto("/jobs")
    box = page.get_by_role("button", name="Cancel").bounding_box()
    for _ in range(2):  # two separate clicks, as from a slow hand or a touch screen
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        page.wait_for_timeout(200)
    expect(page.locator(".jobs .tag")).to_have_text(["cancelled"])
    page.get_by_role("button", name="Rerun").dblclick()
    expect(page.get_by_role("heading", name="Working on it")).to_be_visible()
    assert api.get(JOBS).json()["total"] == 2


def test_retry_after_a_lost_response_makes_one_job(page, api, browser_errors):
    api.post(f"{JOBS}/{submit_job(api, 'Once')}/cancel")
    page.goto("/jobs")
    page.route("**/rerun", lambda route: (route.fetch(), route.abort()), times=1)
    page.get_by_role("button", name="Rerun").click()
    expect(page.get_by_role("alert")).to_contain_text("cannot be reached")
    page.get_by_role("button", name="Rerun").click()
    expect(page.get_by_role("heading", name="Working on it")).to_be_visible()
    assert api.get(JOBS).json()["total"] == 2
    assert "ERR_FAILED" in browser_errors.pop()


def test_a_waiting_page_reports_no_worker_and_then_deletion(page, api, browser_errors):
    page.goto(f"/jobs/{(job_id := submit_job(api, 'Waiting'))}")
    expect(page.get_by_role("status")).to_contain_text("No worker is running")
    api.delete(f"{JOBS}/{job_id}")
    expect(page.get_by_role("main")).to_contain_text("This job was deleted on")
    page.wait_for_load_state()
    browser_errors[:] = [error for error in browser_errors if "404" not in error]
