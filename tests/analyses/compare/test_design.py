"""``compare`` with a design: covariates, slopes, several conditions, and what is refused."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import birdbin
from birdbin.analyses.registry import ANALYSES

VARIANT_COUNT = 1000
IS_CHANGED = np.arange(VARIANT_COUNT) < 150
CONDITIONS, BATCHES = ["mock"] * 4 + ["dex"] * 4, [0, 0, 0, 1, 0, 1, 1, 1]
TREATED = [0] * 4 + [1] * 4


def simulate_study(slopes, covariate=None, **columns):
    """Return counts and a sheet. The changed variants' log2 effect in each RNA sample is `slopes`."""
    generator, shape = np.random.default_rng(0), (VARIANT_COUNT, len(slopes))
    base = generator.normal(0, 0.5, (VARIANT_COUNT, 1))
    logits = base + np.log(2) * np.outer(IS_CHANGED * (-1) ** np.arange(VARIANT_COUNT), slopes)
    logits += generator.normal(0, 0.1, shape) + np.outer(
        generator.normal(0, 0.6, VARIANT_COUNT), covariate or [0]
    )
    names, counts = ["plasmid", *(f"s{index}" for index in range(len(slopes)))], {}
    for name, values in zip(names, np.hstack([base, logits]).T, strict=True):
        alt = generator.binomial(600, expit(values))
        counts |= {f"{name}_ref": 600 - alt, f"{name}_alt": alt}
    sheet = {"sample": names, "material": ["dna", *["rna"] * len(slopes)]}
    sheet |= {name: [None, *map(str, values)] for name, values in columns.items()}
    return pl.DataFrame({"variant": [f"v{i}" for i in range(VARIANT_COUNT)], **counts}), pl.DataFrame(sheet)


def score_calls(result):
    is_called = (result.table["call"] != "none").to_numpy()
    return is_called[IS_CHANGED].mean(), (~IS_CHANGED)[is_called].mean()


def get_mean_change(result):
    return (result.table["log2_ratio"].to_numpy() * (-1) ** np.arange(VARIANT_COUNT))[IS_CHANGED].mean()


def test_a_batch_term_removes_a_confounded_batch_effect():
    counts, sheet = simulate_study(TREATED, BATCHES, condition=CONDITIONS, batch=BATCHES)
    result = birdbin.compare(counts, sample_sheet=sheet, design="~ batch + condition")
    sensitivity, false_fraction = score_calls(result)
    assert sensitivity > 0.95
    assert false_fraction < 0.09
    assert get_mean_change(result) == pytest.approx(1, abs=0.05)
    assert "(dex vs mock)" in result.summary["headline"]
    assert not [item for item in result.summary["findings"] if item["level"] == "problem"]
    assert "~ batch + condition" in birdbin.report(result)
    assert len(ANALYSES["compare"].get_row_detail(result, 0)["replicates"]) == 9


def test_two_groups_without_a_covariate_keep_the_exact_model():
    counts, sheet = simulate_study(TREATED, condition=CONDITIONS)
    expected = birdbin.compare(counts, sample_sheet=sheet, control="dex").table
    result = birdbin.compare(counts, sample_sheet=sheet, contrast=["condition", "mock", "dex"])
    assert result.table.equals(expected)


def test_a_numeric_contrast_is_a_slope():
    doses = [0, 0, 1, 1, 2, 2, 4, 4]
    counts, sheet = simulate_study(np.multiply(doses, 0.25), dose=doses)
    result = birdbin.compare(counts, sample_sheet=sheet, contrast="dose")
    assert get_mean_change(result) == pytest.approx(0.25, abs=0.02)
    assert score_calls(result)[1] < 0.09


def test_a_factor_alone_tests_any_difference_and_no_contrast_tests_each_level():
    conditions = ["mock"] * 3 + ["dex"] * 3 + ["ifn"] * 3
    counts, sheet = simulate_study([0] * 6 + [1] * 3, condition=conditions, donor=[1, 2, 3] * 3)
    options = {"sample_sheet": sheet, "design": "~ donor + condition"}
    result = birdbin.compare(counts, contrast="condition", **options)
    sensitivity, false_fraction = score_calls(result)
    assert sensitivity > 0.95
    assert false_fraction < 0.09
    comparisons = birdbin.compare(counts, **options).summary["comparisons"]
    called = {item["condition"]: item["counts"]["called"] for item in comparisons}
    assert called["dex"] < 3 < 140 < called["ifn"]


def test_files_are_paired_by_replicate():
    counts, _ = simulate_study([0, 0, 0, 1, 1, 1], [0, 1, -1] * 2)
    control, treated = (
        counts.select(
            "variant",
            pl.col("^plasmid.*$").name.replace("plasmid", "dna"),
            **{
                f"rna{i + 1}_{allele}": f"s{start + i}_{allele}"
                for i in range(3)
                for allele in ("ref", "alt")
            },
        )
        for start in (0, 3)
    )
    assert score_calls(birdbin.compare(control, treated, design="~ replicate + condition"))[0] > 0.95


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "~ site + condition"}, "site, condition are confounded"),
        ({"design": "~ batch + condition", "method": "fisher"}, "two groups without covariates"),
        ({"design": "~ donor * condition"}, "nothing measures its error"),
        ({"negative_controls": "v1"}, "Unknown field"),
    ],
)
def test_what_cannot_be_estimated_is_refused(options, message):
    columns = {"condition": CONDITIONS, "site": TREATED, "batch": BATCHES, "donor": [1, 2, 3, 4] * 2}
    counts, sheet = simulate_study(TREATED, **columns)
    with pytest.raises(birdbin.InvalidInputError, match=message):
        birdbin.compare(counts, sample_sheet=sheet, **options)


def test_inspect_names_the_control_before_the_run():
    counts, sheet = simulate_study(TREATED, condition=CONDITIONS[::-1])
    assert any("control is mock" in note for note in birdbin.inspect(counts, sample_sheet=sheet)["notes"])
