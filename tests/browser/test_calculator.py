"""The design calculator page."""

import re

import pytest
from playwright.sync_api import expect

from birdbin.analyses.studies.registry import STUDIES
from birdbin.stan.toolchain import find_cmdstan


@pytest.fixture
def sentence(page):
    return page.locator("#verdict .headline")


def get_field(page, name):
    return page.locator(f"#design-{name}")


def test_default_answer_renders_and_downloads(page, check_accessibility, service, sentence, download):
    page.goto("/design")
    expect(sentence).to_have_text(service.client.post("/api/v1/solve", json={}).json()["sentence"])
    expect(page.locator("#figures .legend")).to_have_count(2)
    expect(page.locator("[data-figure=power-map]")).to_contain_text("Cheapest")
    check_accessibility()
    assert download(page.get_by_role("link", name="Table")).startswith(b"maf,theta,power,reads_needed")
    assert download(page.get_by_label("Save Power against reads as SVG")).startswith(b"<svg")
    page.get_by_role("button", name="Copy").click()
    assert page.evaluate("getSelection().toString()").startswith("We will test 6,000 variants")


def test_answer_updates_on_input_and_url_stores_state(page, sentence):
    page.goto("/design")
    get_field(page, "theta").fill("2")
    expect(sentence).to_contain_text("2-fold")
    page.get_by_role("button", name="Type it as log2").press("Enter")
    expect(get_field(page, "log2_theta")).to_have_value("1")
    get_field(page, "log2_theta").fill("-2")
    get_field(page, "solve_for").select_option("cost")
    expect(sentence).to_contain_text(re.compile("cheapest.*0.25-fold"))

    before = sentence.text_content()
    page.reload()
    expect(sentence).to_have_text(before)
    expect(get_field(page, "log2_theta")).to_have_value("-2")
    expect(get_field(page, "theta")).to_be_hidden()


def test_invalid_input_shows_field_error(page, check_accessibility, sentence):
    page.goto("/design")
    get_field(page, "maf").fill("lots")
    expect(page.locator("#design-maf-error")).to_contain_text("number")
    expect(get_field(page, "maf")).to_have_attribute("aria-invalid", "true")
    check_accessibility()
    get_field(page, "maf").fill("0.01")
    get_field(page, "rna_replicates").fill("1")
    expect(page.locator("#design-maf-error")).to_be_empty()
    expect(sentence).to_contain_text(re.compile("No depth can reach.*at least"))


@pytest.mark.parametrize("study", [kind.title for kind in STUDIES.values()])
def test_every_question_of_every_study_has_an_answer(page, study):
    page.goto("/design?budget=5000&solve_for=budget")
    page.get_by_role("radio", name=study, exact=True).check()
    expect(page.locator("#verdict")).to_have_attribute("aria-busy", "false")
    for option in get_field(page, "solve_for").locator("option:enabled").all():
        get_field(page, "solve_for").select_option(option.get_attribute("value"))
        expect(page.locator("#verdict")).to_have_attribute("aria-busy", "false")
        assert page.locator("#problems").text_content() == ""


@pytest.mark.parametrize(
    "query",
    [
        "solve_for=replicates&theta=1.3",
        "solve_for=budget&budget=100",
        "study=imbalance&overdispersion=0.1&strength=0.2",
        "solve_for=maf&log2_theta=-0.2",
    ],
)
def test_one_click_applies_advice(page, query):
    for advice in (page.locator("[data-advice]").first, page.locator("[data-advice]").last):
        page.goto(f"/design?{query}")
        advice.click()
        expect(page.locator("#verdict .statistics")).to_contain_text(re.compile(r"Power\s*(8\d|9\d)%"))
        expect(page.locator("#verdict")).not_to_have_class(re.compile("unreachable"))


@pytest.mark.parametrize("shared_dna", ["true", "false"])
def test_order_for_two_conditions_adds_up(page, shared_dna):
    page.goto(f"/design?study=compare&preset=tewhey2016&shared_dna={shared_dna}")
    expect(page.locator(".order")).to_be_visible()
    order = {}
    for row in page.locator(".order tbody tr").all_inner_texts()[:-1]:
        label, value, *_ = row.split("\t")
        order[label.split(",")[0]] = int(value.replace(",", "")) * (2 if "in each condition" in label else 1)
    for material in ("DNA", "RNA"):
        assert order[f"{material} reads in all"] == order["Variants"] * order[f"{material} reads per variant"]
    assert order["Reads to order"] == order["DNA reads in all"] + order["RNA reads in all"]
    assert order["Libraries to prepare"] == order["DNA replicates"] + order["RNA replicates"]
    assert order["Total cost"] == order["Cost of reads"] + 200 * order["Libraries to prepare"]


def test_typed_values_survive_a_change_of_unit_or_question(page, sentence):
    page.goto("/design?theta=0.5&concentration=300")
    page.get_by_role("button", name="Type it for the whole library").click()
    expect(get_field(page, "molecules")).to_have_value("1800000")
    get_field(page, "solve_for").select_option("effect")
    expect(sentence).to_contain_text(re.compile(r"smallest effect.* is 0\.\d+-fold"))
    page.reload()
    expect(get_field(page, "theta")).to_be_disabled()
    get_field(page, "solve_for").select_option("power")
    expect(get_field(page, "theta")).to_have_value("0.5")

    page.goto("/design?study=imbalance&null_shape=49.5&maf=0.2&site_assay=hi-c")
    expect(page.locator("#link-warning")).to_contain_text("maf=0.2, site_assay=hi-c")
    page.get_by_role("button", name="Type it as overdispersion").click()
    expect(get_field(page, "overdispersion")).to_have_value("0.01")


def test_error_of_a_field_outside_the_viewport_stays_in_view(page):
    page.goto("/design")
    get_field(page, "price_per_replicate").fill("-1")
    get_field(page, "power").fill("0.9")
    page.locator("#check").scroll_into_view_if_needed()
    link = page.locator("#problems").get_by_role("button", name="Price of a replicate")
    expect(link).to_be_in_viewport()
    link.click()
    expect(get_field(page, "price_per_replicate")).to_be_focused()


def test_deleted_pilot_gives_no_answer_until_it_is_removed(page, sentence, browser_errors):
    page.goto("/design?pilot=0123456789abcdef")
    expect(page.locator("#problems")).to_contain_text("The pilot of this link cannot be used")
    expect(sentence).not_to_contain_text("you need")
    page.get_by_role("button", name="Remove the pilot").click()
    expect(sentence).to_contain_text("you need")
    assert "404" in browser_errors.pop()


def test_check_starts_once_and_can_be_cancelled(page, service, sentence):
    page.goto("/design?variants=20000&rna_replicates=100")
    expect(sentence).to_contain_text("you need")
    job_count = service.client.get("/api/v1/jobs").json()["total"]
    page.get_by_role("button", name="Check by simulation").dblclick()
    expect(page).to_have_url(re.compile("check="))
    with page.expect_response("**/cancel") as cancellation:
        page.get_by_role("button", name="Cancel the check").click()
    assert cancellation.value.json()["state"] == "cancelled"
    assert service.client.get("/api/v1/jobs").json()["total"] == job_count + 1
    assert "check=" not in page.url


def test_check_runs_mcmc(page, require):
    require(find_cmdstan(), "CmdStan")
    page.goto("/design?variants=6&regulatory_fraction=0.5&rna_replicates=2&solve_for=power")
    page.get_by_role("checkbox", name="BIRD by MCMC").check()
    page.get_by_role("button", name="Check by simulation").click()
    expect(page.locator("#simulated").get_by_role("rowheader", name="BIRD by MCMC").first).to_be_visible()


def test_a_pilot_comes_from_an_upload_or_in_one_click_from_a_result(
    page, check_accessibility, service, sentence
):
    counts = service.client.get("/api/v1/examples/effects.tsv").content
    page.goto("/design")
    page.get_by_role("button", name="Use my own pilot").click()
    check_accessibility()
    page.get_by_label("Upload its counts").set_input_files(
        {"name": "pilot.tsv", "mimeType": "", "buffer": counts}
    )
    expect(sentence).to_contain_text("across the library")
    from_upload = sentence.text_content()
    page.reload()
    expect(sentence).to_have_text(from_upload)
    expect(page.locator("#pilot-status")).to_have_text("Pilot: pilot.tsv")
    page.get_by_role("radio", name="Allelic imbalance", exact=True).check()
    expect(page.locator("#pilot-status")).to_contain_text("does not use it")
    expect(sentence).to_contain_text("per site")
    page.get_by_role("radio", name="Reporter assay", exact=True).check()
    expect(sentence).to_have_text(from_upload)
    page.get_by_role("button", name="Remove the pilot").click()
    expect(sentence).to_contain_text("allele frequency of 0.1")

    page.get_by_role("button", name="Use my own pilot").click()
    page.get_by_label("Or take a finished job").fill("pilot.tsv")
    page.locator("#pilot-jobs").get_by_role("button", name="pilot.tsv").click()
    expect(sentence).to_have_text(from_upload)

    page.goto("/jobs")
    page.get_by_role("link", name="pilot.tsv").click()
    page.get_by_role("link", name="Use as a pilot").click()
    expect(sentence).to_have_text(from_upload)


def test_a_simulation_is_shown_beside_the_answer_until_the_design_changes(
    page, check_accessibility, sentence
):
    page.goto("/design?variants=1000")
    expect(sentence).to_contain_text("you need")
    page.get_by_role("checkbox", name="QuASAR-MPRA").check()
    page.get_by_role("button", name="Check by simulation").click()
    simulated = page.locator("#simulated")
    expect(simulated.get_by_role("rowheader", name="QuASAR-MPRA").first).to_be_visible()
    page.reload()
    expect(simulated.locator("[data-figure=roc] .legend")).to_contain_text("QuASAR-MPRA")
    check_accessibility()
    get_field(page, "theta").fill("2")
    expect(simulated).to_be_hidden()
    assert "check=" not in page.url
