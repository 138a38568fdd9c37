"""Examples, uploads and the result page."""

import io
import re
import zipfile

import polars as pl
import pytest
import xlsxwriter
from playwright.sync_api import expect

from birdbin.analyses.registry import ANALYSES
from birdbin.stan.toolchain import find_cmdstan

MARKUP = '<img src=x onerror=alert(1)><b>%{x}</b> &amp; "q"'
FORMULA = "=SUM(A1)"


@pytest.fixture(scope="module")
def counts(service):
    return service.client.get("/api/v1/examples/effects.tsv").text.splitlines()[:601]


@pytest.fixture(scope="module")
def job(service, counts, tmp_path_factory):
    """Return a finished job whose most significant variants are named with markup and a formula."""
    path = tmp_path_factory.mktemp("counts") / "it's $(a) file.tsv"
    header = counts[0].split("\t")
    rows = [
        "\t".join([name, *(str(alt if re.match(r"rna.*alt", column) else 300) for column in header[1:])])
        for name, alt in ((MARKUP, 3000), (FORMULA, 20))
    ]
    path.write_text("\n".join([*counts, *rows]))
    return service.run("effects", path, name=MARKUP)["id"]


def build_text_file(name, lines):
    return {"name": name, "mimeType": "text/plain", "buffer": "\n".join(lines).encode()}


def wait_for_figure(page, name):
    card = page.locator(f"[data-figure={name}]")
    expect(card.locator(".main-svg").first).to_be_visible()
    return card


def choose_columns(page, menus, **alleles):
    """Select a column in each of `menus`, by label, and tick the columns of each allele."""
    for allele, columns in alleles.items():
        for column in columns:
            expect(page.locator("#progress")).to_be_hidden()
            group = page.get_by_role("group", name=f"{allele} columns")
            group.get_by_label(column, exact=True).check()
    for label, column in menus.items():
        expect(page.locator("#progress")).to_be_hidden()
        page.locator("#column-choices").get_by_label(label).select_option(column)


def build_workbook(sheets):
    book = io.BytesIO()
    with xlsxwriter.Workbook(book) as workbook:
        for name, lines in sheets.items():
            pl.read_csv("\n".join(lines).encode(), separator="\t").write_excel(workbook, worksheet=name)
    return {"name": "book.xlsx", "mimeType": "", "buffer": book.getvalue()}


def test_an_example_runs_with_one_click(page, check_accessibility):
    page.goto("/")
    check_accessibility()
    page.get_by_label("Run example: Reporter assay").click()
    expect(page.locator(".headline")).to_contain_text("3,000")
    for name in ("volcano", "depth", "agreement", "noise", "p-values", "self-check"):
        wait_for_figure(page, name)
    expect(wait_for_figure(page, "volcano").locator(".trace .point")).to_have_count(3000)
    check_accessibility()


def test_a_file_is_previewed_and_run_by_keyboard(page, check_accessibility, counts):
    page.goto("/analyze")
    check_accessibility()
    with page.expect_file_chooser() as chooser:
        page.locator("#files").press("Space")
    chooser.value.set_files(build_text_file("<i>pool.tsv", counts))
    expect(page.locator("#input-summary")).to_contain_text("600 variants")
    expect(page.locator("#selection")).to_have_text("<i>pool.tsv")
    expect(page.get_by_label("material of rna1", exact=True)).to_have_value("rna")
    expect(page.locator("#effects-method")).to_be_hidden()
    check_accessibility()

    page.locator("#effects-fdr").fill("0.1")
    page.keyboard.press("Enter")
    expect(page.locator(".snippet").filter(has_text="Command line")).to_contain_text("--fdr 0.1")


def test_roles_can_be_given_to_columns_that_were_not_recognised(page, check_accessibility, counts):
    header = counts[0].split("\t")
    column_indices = [
        header.index(name) for name in ("variant", "dna1_ref", "dna1_alt", "rna1_ref", "rna1_alt")
    ]
    rows = ["\t".join(line.split("\t")[index] for index in column_indices) for line in counts[1:]]
    page.goto("/analyze")
    page.locator("#files").set_input_files(build_text_file("odd.tsv", ["thing\tp\tq\tr\ts", *rows]))
    expect(page.locator("#input-summary .problem")).to_be_visible()
    expect(page.locator("#run")).to_be_disabled()
    check_accessibility()

    for column, material in {"p": "DNA", "q": "DNA", "r": "RNA", "s": "RNA"}.items():
        page.get_by_label(f"material of {column}").select_option(label=material)
    choose_columns(page, {"Variant column": "thing"}, ref="pr", alt="qs")
    expect(page.locator("#input-summary")).to_contain_text("600 variants, 1 DNA replicate, 1 RNA replicate")
    page.locator("#run").click()
    wait_for_figure(page, "volcano")


def test_a_sheet_is_chosen_and_the_sample_sheet_corrected(page, counts, download):
    page.goto("/analyze")
    page.locator("#files").set_input_files(build_workbook({"HepG2": counts[:201], "K562": counts}))
    expect(page.locator("#input-summary")).to_contain_text("Choose the sheet")
    page.locator("#preview-sheet").select_option("HepG2")
    expect(page.locator("#input-summary")).to_contain_text("200 variants, 4 DNA replicates, 4 RNA replicates")

    page.get_by_label("Use dna3").uncheck()
    page.get_by_label("material of dna4").select_option("rna")
    page.get_by_label("replicate of dna4").fill("5")
    page.get_by_label("Name of a new column").fill("batch")
    page.keyboard.press("Enter")
    page.get_by_label("batch of dna1").evaluate(
        """(input) => {
            const clipboardData = new DataTransfer();
            clipboardData.setData("text", 'May\\r\\n"June"\\r\\n');
            input.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
        }"""
    )
    sheet = pl.read_csv(download(page.get_by_role("button", name="Save as TSV")), separator="\t")
    assert sheet.select("sample", "batch").rows()[:3] == [("dna1", "May"), ("dna2", '"June"'), ("dna4", None)]
    expect(page.locator("#input-summary")).to_contain_text("200 variants, 2 DNA replicates, 5 RNA replicates")
    page.locator("#run").click()
    expect(page.locator("#methods")).to_contain_text("from 2 DNA and 5 RNA samples")


def test_sheets_of_one_workbook_become_conditions(page, counts):
    page.goto("/analyze")
    page.locator("#files").set_input_files(build_workbook({"mock": counts, "drug": shift_counts(counts)}))
    page.get_by_role("button", name="Use the sheets as conditions").click()
    expect(page.locator("#input-summary")).to_contain_text("conditions mock and drug")
    page.locator("#run").click()
    expect(wait_for_figure(page, "conditions").locator(".ytitle")).to_contain_text("drug")
    expect(page.locator("#methods")).to_contain_text("compare book.xlsx --sample-sheet sample_sheet.tsv")


def test_two_files_of_one_name_are_told_apart_and_run_once(page, service, counts):
    page.goto("/analyze")
    files = [build_text_file("counts.tsv", lines) for lines in (counts, shift_counts(counts))]
    page.locator("#files").set_input_files(files)
    page.get_by_label("condition of rna1 in counts (2).tsv").wait_for()
    job_count = service.client.get("/api/v1/jobs").json()["total"]
    page.locator("#run").dblclick()
    expect(page.locator("#methods")).to_contain_text("compare counts.tsv 'counts (2).tsv'")
    assert service.client.get("/api/v1/jobs").json()["total"] == job_count + 1


def test_columns_of_one_file_are_assigned_without_changing_another(page, service):
    sites = [
        line.split("\t")[:4]
        for line in service.client.get("/api/v1/examples/imbalance.tsv").text.splitlines()[:301]
    ]
    odd = [f"{chrom}\t{pos}\t{alt}\t{int(ref) + int(alt)}" for chrom, pos, ref, alt in sites[1:]]
    page.goto("/analyze")
    page.locator("#files").set_input_files(
        [
            build_text_file("usual.tsv", map("\t".join, sites)),
            build_text_file("odd.tsv", ["k\tw\tx\ty", *odd]),
        ]
    )
    page.get_by_label("File shown below").select_option("odd.tsv")
    choose_columns(page, {"Chromosome column": "k", "Position column": "w", "Total column": "y"}, alt="x")
    expect(page.locator("#input-summary")).to_contain_text("600 sites")
    page.locator("#run").click()
    table = page.get_by_role("form", name="Sites", exact=True)
    chrom, pos, ref, alt = sites[7]
    table.get_by_role("searchbox").fill(f"{chrom}:{int(pos):,}")
    expect(table.locator("tbody tr")).to_have_text([re.compile(rf"\b{alt}\s*{int(ref) + int(alt)}")] * 2)


def test_problem_diagnostic_precedes_headline(page, check_accessibility, counts):
    swapped = counts[0].replace("rna2_ref\trna2_alt", "rna2_alt\trna2_ref")
    page.goto("/analyze")
    page.locator("#files").set_input_files(build_text_file("swapped.tsv", [swapped, *counts[1:]]))
    page.locator("#run").click()
    expect(page.locator(".notice.problem + .verdict")).to_be_visible()
    expect(page.locator(".notice.problem:visible").first).to_contain_text("swapped in rna2")
    check_accessibility()


def test_figures_by_sample_and_region_table_are_shown(page, check_accessibility, service):
    sites = service.client.get("/api/v1/examples/imbalance.tsv").text.splitlines()
    page.goto("/analyze")
    regions = build_text_file("genes.bed", [f"chr1\t0\t{10**9}\t{MARKUP}"])
    files = [build_text_file("liver.tsv", sites[:601]), build_text_file("lung.tsv", sites[:801]), regions]
    page.locator("#files").set_input_files(files)
    page.locator("#run").click()
    page.get_by_label("Figures of").select_option("lung.tsv")
    expect(wait_for_figure(page, "depth-2").locator(".trace .point")).to_have_count(800)
    expect(page.locator("[data-figure=depth-1]")).to_have_count(0)
    expect(page.get_by_role("form", name="Regions", exact=True)).to_contain_text(MARKUP)
    check_accessibility()


def test_errors_are_shown_beside_their_fields(page, counts, browser_errors):
    page.goto("/analyze")
    page.locator("#files").set_input_files(build_text_file("empty.tsv", []))
    expect(page.locator("#analyze [data-errors]")).to_contain_text("empty")

    page.locator("#files").set_input_files(build_text_file("pool.tsv", counts))
    page.locator("#effects-fdr").fill("5")
    page.locator("#run").click()
    expect(page.locator("#effects-fdr-error")).to_contain_text("less than 1")
    expect(page.locator("#effects-fdr")).to_be_focused()
    assert all("422" in browser_errors.pop() for _ in range(2))


def test_the_table_sorts_filters_searches_and_pages(page, job):
    page.goto(f"/jobs/{job}")
    table = page.locator("form.rows")
    status, names = table.get_by_role("status"), table.locator("tbody th")
    expect(status).to_have_text("Rows 1–20 of 602")
    table.get_by_role("button", name="Next").press("Enter")
    expect(status).to_have_text("Rows 21–40 of 602")
    expect(table.get_by_role("button", name="Next")).to_be_focused()

    table.get_by_role("button", name="log₂ effect").click()
    expect(names.first).to_have_text(FORMULA)
    table.get_by_role("button", name="log₂ effect").click()
    expect(names.first).to_have_text(MARKUP)

    table.get_by_role("combobox").select_option("down")
    expect(table.locator(".tag.up")).to_have_count(0)
    table.get_by_role("searchbox").fill("sum(")
    expect(names).to_have_text([FORMULA])
    table.get_by_role("searchbox").fill("no such variant")
    expect(table).to_contain_text("Clear the search")


def test_the_url_restores_the_table_after_back(page, job):
    page.goto(f"/jobs/{job}")
    table = page.locator("form.rows")
    table.get_by_role("combobox").select_option("none")
    table.get_by_role("searchbox").fill("variant1")
    expect(page).to_have_url(re.compile("search=variant1"))
    table.get_by_role("button", name="RNA alt").click()
    expect(table.locator("[aria-sort]")).to_have_text("RNA alt")
    table.get_by_role("button", name="Next").click()
    expect(table.get_by_role("status")).to_contain_text("Rows 21–40")
    rows = table.locator("tbody").text_content()
    page.goto("/jobs")
    page.go_back()
    expect(table.locator("tbody")).to_have_text(rows)
    expect(table.get_by_role("combobox")).to_have_value("none")
    expect(table.get_by_role("searchbox")).to_have_value("variant1")
    table.get_by_text("What the columns mean").click()
    expect(table.get_by_text("near 0 for a small effect")).to_be_visible()


def test_row_detail_opens_from_table_and_plot_with_escaped_name(page, check_accessibility, job):
    page.goto(f"/jobs/{job}")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    page.locator("tbody").get_by_role("button", name=FORMULA).press("Enter")
    drawer = page.get_by_role("dialog", name=FORMULA)
    wait_for_figure(drawer, "posterior"), wait_for_figure(drawer, "replicates")
    expect(drawer.get_by_role("row", name="rna1")).to_have_text(re.compile(r"RNA\s+300\s*20"))
    check_accessibility()
    page.keyboard.press("Escape")

    page.evaluate("scrollTo(0, 0)")
    points = wait_for_figure(page, "volcano").locator(".trace").last.locator(".point")
    strongest = max(points.all(), key=lambda point: point.bounding_box()["x"])
    strongest.hover(force=True)
    expect(page.locator(".hovertext")).to_contain_text(MARKUP)
    strongest.click(force=True)
    expect(page.locator("#variant-name")).to_have_text(MARKUP)


def test_thresholds_change_without_a_new_upload(page, job):
    page.goto(f"/jobs/{job}")
    thresholds = page.get_by_role("form", name="Thresholds")
    thresholds.get_by_label("False discovery rate").fill("0.2")
    thresholds.get_by_label("Minimum effect").fill("1.2")
    thresholds.get_by_role("button").click()
    command = page.locator(".snippet").filter(has_text="Command line")
    expect(command).to_contain_text("""effects 'it'"'"'s $(a) file.tsv' --fdr 0.2 --min-effect 1.2""")

    page.get_by_role("button", name="Change options").click()
    page.locator("#options-method").select_option("bird-published")
    expect(page.locator("#options-fdr")).to_be_hidden()
    page.get_by_role("button", name="Run", exact=True).click()
    expect(thresholds.get_by_label("Posterior threshold")).to_have_value("0.99")
    wait_for_figure(page, "volcano")


def test_mcmc_checks_a_result_from_its_page(page, require, counts):
    require(find_cmdstan(), "CmdStan")
    page.goto("/analyze")
    page.locator("#files").set_input_files(build_text_file("few.tsv", counts[:4]))
    page.locator("#run").click()
    page.get_by_role("button", name="Change options").click()
    page.locator("#options-method").select_option("bird-mcmc")
    page.locator("#options-draws").fill("200")
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.locator("#methods")).to_contain_text("--method bird-mcmc --draws 200")
    page.locator("tbody button").first.click()
    wait_for_figure(page.get_by_role("dialog"), "posterior")


def test_plots_and_every_format_download(page, service, job, download):
    page.goto(f"/jobs/{job}")
    wait_for_figure(page, "volcano")
    assert download(page.get_by_label("Save Volcano plot as SVG")).startswith(b"<svg")
    assert download(page.get_by_label("Save Volcano plot as PNG")).startswith(b"\x89PNG")

    for link in page.locator(".menu a").all():
        assert service.client.get(link.get_attribute("href")).status_code == 200
    page.locator(".menu summary").click()
    workbook = zipfile.ZipFile(io.BytesIO(download(page.locator(".menu a[href$='hits.xlsx']"))))
    assert b"<f>" not in workbook.read("xl/worksheets/sheet1.xml")

    page.locator(".snippet").first.get_by_role("button").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()


def test_the_report_needs_no_network(page, check_accessibility, job, download, tmp_path):
    page.goto(f"/jobs/{job}")
    wait_for_figure(page, "self-check")
    titles = page.locator(".figure h3").all_text_contents()
    page.locator(".menu summary").click()
    report = tmp_path / "report.html"
    report.write_bytes(download(page.get_by_role("link", name="Report")))

    page.context.set_offline(True)
    page.goto(report.as_uri())
    wait_for_figure(page, "self-check")
    expect(page.locator(".figure h3")).to_have_text(titles)
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    assert download(page.get_by_label("Save Volcano plot as PNG")).startswith(b"\x89PNG")
    check_accessibility()


def test_two_files_are_compared_with_the_chosen_control(page, check_accessibility, counts):
    page.goto("/analyze")
    page.locator("#files").set_input_files(
        [build_text_file("drug.tsv", counts), build_text_file("mock.tsv", shift_counts(counts))]
    )
    expect(page.get_by_label("Two or more conditions")).to_be_checked()
    expect(page.get_by_role("combobox", name="mock.tsv", exact=True)).to_have_value("control")
    page.get_by_role("combobox", name="drug.tsv", exact=True).select_option("control")
    page.locator("#run").click()
    expect(wait_for_figure(page, "conditions").locator(".xtitle")).to_contain_text("drug")
    page.locator("tbody button").first.click()
    expect(page.get_by_role("dialog")).to_contain_text("log₂ in control")
    check_accessibility()


def test_counts_and_their_map_can_be_dropped_together(page):
    oligos = [f"{allele}{n}\t{200 + n}\t{300 - n}" for n in range(30) for allele in "ra"]
    variants = [f"rs{n}\tr{n}\ta{n}" for n in range(30)]
    files = {
        "variant_map.tsv": ["ID\tREF\tALT", *variants],
        "oligos.tsv": ["oligo_name\tdna_1\trna_1", *oligos],
    }
    page.goto("/analyze")
    dropped = page.evaluate_handle(
        """(files) => {
            const dropped = new DataTransfer();
            for (const name in files) dropped.items.add(new File([files[name].join("\\n")], name));
            return dropped;
        }""",
        files,
    )
    page.locator(".dropzone").dispatch_event("drop", {"dataTransfer": dropped})
    expect(page.locator("#input-summary")).to_contain_text("30 variants")
    page.locator("#run").click()
    expect(page.locator("#methods")).to_contain_text("effects oligos.tsv --variant-map variant_map.tsv")


def shift_counts(counts):
    """Return the same library with 7 added to each count."""
    return [
        counts[0],
        *(re.sub(r"\t(\d+)(?=\t)", lambda n: f"\t{int(n[1]) + 7}", line) for line in counts[1:]),
    ]


@pytest.mark.parametrize("name", ["estimate-activity", "compare-imbalance", "analyze-cohort"])
def test_example_file_runs_from_the_upload_page_with_every_column_explained(page, service, name):
    analysis = ANALYSES[name]
    lines = service.client.get(f"/api/v1/examples/{name}.tsv").text.splitlines()
    page.goto("/analyze")
    page.locator("#files").set_input_files(build_text_file("example.tsv", lines))
    page.get_by_role("radio", name=analysis.upload_label).check()
    expect(page.locator("#progress")).to_be_hidden()
    page.locator("#run").click()
    table = page.get_by_role("form", name=analysis.table_title, exact=True)
    expect(table.locator("tbody tr").first).to_be_visible()
    expect(page.locator(".figure .main-svg").first).to_be_visible()
    expect(table.locator(".glossary dt")).to_have_count(table.locator("thead th").count())
    if analysis.has_row_details:
        table.locator("tbody button").first.click()
        expect(page.get_by_role("dialog").locator("tbody tr").first).to_be_visible()


@pytest.mark.parametrize(
    ("example", "figures", "tables"),
    [
        ("Two conditions", ["conditions", "volcano"], ["Variants"]),
        ("Allelic imbalance", ["histogram", "depth", "genome", "density"], ["Sites", "Skewed regions"]),
        ("Methods compared", ["roc"], ["Power"]),
    ],
)
def test_the_other_examples_show_their_figures_and_tables(
    page, check_accessibility, example, figures, tables
):
    page.goto("/")
    page.get_by_label(f"Run example: {example}").click()
    for name in figures:
        wait_for_figure(page, name)
    for name in tables:
        expect(page.get_by_role("form", name=name, exact=True).locator("tbody tr").first).to_be_visible()
    check_accessibility()
