import birdbin
from birdbin.reporting.methods_summary import MethodsSummary


def test_paragraph_states_each_option_that_can_change_the_calls():
    counts = birdbin.simulate(variants=50).table
    default = MethodsSummary.from_summary(birdbin.effects(counts, method="fisher").summary)
    assert "except for" not in default.paragraph
    result = birdbin.effects(counts, method="fisher", fdr=0.2, rna=["rna1*", "rna2*"], min_barcode_dna=3)
    paragraph = MethodsSummary.from_summary(result.summary).paragraph
    for setting in ("fisher", "0.2", "rna = rna1*,rna2*", "min_barcode_dna = 3"):
        assert setting in paragraph
