"""Formulas and contrasts, from the options to the matrices."""

import numpy as np
import pytest

from birdbin.analyses.design_matrix import build_design
from birdbin.data.samples import Sample, SampleTable
from birdbin.errors import InvalidInputError
from birdbin.options.design import ContrastOptions

COLUMNS = {
    "batch": "1 2 3 1 2 3 1 2 3",
    "dose": "0 0 1 1 2 10 10 5 0",
    "site": "a a a b b b c c c",
    "cell line": "x y x y x y x y x",
}
CONDITIONS = ["mock"] * 3 + ["dex"] * 3 + ["ifn"] * 3
SAMPLES = SampleTable(
    tuple(
        Sample(f"s{i}", condition=label, covariates={name: text.split()[i] for name, text in COLUMNS.items()})
        for i, label in enumerate(CONDITIONS)
    )
)
DOSE = np.array(COLUMNS["dose"].split(), float)
RESPONSE = np.repeat([1.0, 3, 8], 3) + np.tile([0, 7, -2], 3) + 0.5 * DOSE


def estimate_contrast(response=RESPONSE, control=None, **options):
    design = build_design(SAMPLES, ContrastOptions.parse(options), control)
    coefficients = np.linalg.lstsq(design.model.matrix, response)[0]
    return design.label, (design.model.contrasts @ coefficients).round(6).tolist()


@pytest.mark.parametrize(
    ("contrast", "expected"),
    [
        ("condition,ifn,dex", ("ifn vs dex", [5])),
        ("condition,Mock,dex", ("mock vs dex", [-2])),
        ("dose", ("per unit of dose", [0.5])),
        ("", ("any difference by condition", [2, 7])),
        (["batch", 2, 1], ("2 vs 1", [7])),
    ],
)
@pytest.mark.parametrize("design", ["~ batch + dose + condition", "0 + condition + C(batch) + `dose`"])
def test_contrasts_recover_the_effects(design, contrast, expected):
    assert estimate_contrast(design=design, contrast=contrast) == expected


def test_the_control_is_the_reference_of_a_factor_named_alone():
    assert estimate_contrast(np.repeat([1.0, 3, 8], 3), "dex", contrast="condition")[1] == [-2, 5]


def test_an_interaction_is_tested_by_name_and_averaged_otherwise():
    response = DOSE * np.repeat([1, 2, 6], 3)
    assert estimate_contrast(response, design="~ condition * dose", contrast="dose:condition")[1] == [1, 5]
    assert estimate_contrast(response, design="~ condition * dose", contrast="dose")[1] == [3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"design": "~ batch + site + condition"}, "site, condition are confounded"),
        ({"design": "~ donor + condition"}, "no column 'donor'. They have: condition, batch"),
        ({"design": "~ condition", "contrast": "batch"}, "batch is not a term"),
        ({"contrast": "condition,dex,dmso"}, "no level 'dmso'"),
        ({"contrast": "condition,dex,dex"}, "two different levels"),
        ({"contrast": "dex,mock"}, "a factor and two levels"),
        ({"design": "~ 1"}, "names no column"),
        ({"design": "~ condition) + (batch"}, "not a valid formula"),
        ({"design": "~ C(dose) * batch * site * condition * `cell line`"}, "the maximum is 500"),
        ({"design": "~ " + "*".join("abcdefghi")}, "the maximum is 8"),
        ({"design": "~ `print(1)` + condition"}, "no column 'print"),
        *(
            ({"design": text}, "Expected column names")
            for text in ["~ log(dose)", "~ {dose + 1}", "~ (a + b)**9", "y ~ dose", "~ a b", "~ a | b", "~ ."]
        ),
    ],
)
def test_invalid_designs_are_refused_with_the_cause(options, message):
    with pytest.raises(InvalidInputError, match=message):
        estimate_contrast(**options)
