"""Pending and failed jobs, job management, sign-in and error pages."""

from playwright.sync_api import expect

from validation.servers import Service


def test_a_job_survives_a_closed_tab_and_can_be_cancelled(page, check_accessibility, service):
    job = service.submit(
        "roc", variants=200_000, theta="1.1,1.2,1.3,1.4", maf="0.1,0.2,0.3", name="A long one"
    )
    page.goto(f"/jobs/{job}")
    expect(page.get_by_role("progressbar")).to_be_visible()
    page.goto("/jobs")
    page.get_by_role("link", name="A long one").click()
    check_accessibility()
    page.get_by_role("button", name="Cancel the job").click()
    expect(page.get_by_role("heading", name="This job was cancelled")).to_be_visible()
    expect(page.get_by_role("button", name="Run again")).to_be_visible()


def test_failed_job_shows_error_and_rerun_form(page, check_accessibility, service, tmp_path):
    path = tmp_path / "normalised.tsv"
    path.write_text("variant\tdna1_ref\tdna1_alt\trna1_ref\trna1_alt\nrs1\t1.5\t2\t3\t4\n")
    page.goto(f"/jobs/{service.submit('effects', path)}")
    expect(page.locator(".state .problem")).to_contain_text("dna1_ref")
    check_accessibility()
    page.get_by_role("button", name="Change options").click()
    expect(page.get_by_role("dialog")).to_contain_text("Run again with other options")
    check_accessibility()


def test_jobs_are_renamed_rerun_and_deleted(page, check_accessibility, service):
    first = service.run("simulate", variants=50, name="Before")["id"]
    page.goto("/jobs")
    check_accessibility()
    page.get_by_role("group", name="Before").get_by_text("Rename").press("Enter")
    page.get_by_role("textbox", name="Name").fill("<b>After</b>")
    page.keyboard.press("Enter")
    page.get_by_role("group", name="<b>After</b>").get_by_text("Rerun").click()
    expect(page.get_by_role("form", name="Counts").locator("tbody tr")).to_have_count(20)
    assert first not in page.url

    page.goto("/jobs")
    page.locator(f"[data-delete='{first}']").click()
    page.keyboard.press("Escape")
    assert service.get_job(first)["name"] == "<b>After</b>"
    page.locator(f"[data-delete='{first}']").click()
    page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    expect(page.locator(f"[data-delete='{first}']")).to_have_count(0)


def test_a_missing_job_has_a_page(page, check_accessibility, browser_errors):
    page.goto("/jobs/0123456789abcdef")
    expect(page.get_by_role("heading")).to_have_text("Page not found")
    check_accessibility()
    assert "404" in browser_errors.pop()


def test_sign_in_redirects_to_requested_page(page, check_accessibility, tmp_path):
    with Service(tmp_path, require_key=True) as service:
        page.goto(f"{service.url}/jobs")
        page.get_by_label("Access key").fill("wrong")
        page.keyboard.press("Enter")
        expect(page.locator("#key-error")).to_contain_text("not recognised")
        check_accessibility()
        page.get_by_label("Access key").fill(service.key)
        page.keyboard.press("Enter")
        expect(page.get_by_role("heading", name="No jobs yet")).to_be_visible()
        check_accessibility()
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Access key")).to_be_visible()
        page.close()  # before its server stops
