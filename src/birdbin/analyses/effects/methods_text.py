"""The methods paragraph of a reporter assay."""

from birdbin.analyses.methods_text import describe_call_counts, describe_method_choice
from birdbin.formatting import format_list
lazy from birdbin.analyses.effects.summary import ReporterSummary


def describe_reporter_methods(summary: ReporterSummary, software: str, control: str | None = None) -> str:
    """Return the paragraph for effects or, given the name of the `control` condition, for their changes."""
    options, counts = summary["options"], summary["counts"]
    materials = [sample["material"] for sample in summary["samples"]]
    subject, plural_noun, change = "Allelic effects", "variants", ""
    if control is not None:
        subject, plural_noun = "Changes of allelic effect", "comparisons"
        change = f", and a change is its difference from {control}"
    sentences = [
        f"{subject} were estimated from {materials.count('DNA')} DNA and {materials.count('RNA')} RNA "
        f"samples with {software}.",
        describe_method_choice(options["method"]),
        f"An effect is the log2 odds ratio of the alternative allele in RNA over DNA{change}.",
    ]
    if options["controls"]:
        sentences.append(f"The negative controls were {', '.join(options['controls'])}.")
    if names := options.get("negative_controls"):
        sentences.append(
            f"Each allele's activity was tested against the negative controls ({format_list(names, 5)}), "
            "and an emVar is a variant with an active allele and an allelic effect."
        )
    if options.get("barcodes") == "none":  # results of birdbin 0.2 lack this option and the next
        sentences.append("The assay was declared to have no barcodes.")
    if options.get("center") == "none":
        sentences.append("Effects were not centred.")
    if options["min_effect"] > 1:
        sentences.append(f"Tests were against a fold change of more than {options['min_effect']:g}.")
    if rule := summary["method"]["rule"]:
        tested, up, down = counts["tested"], counts["up"], counts["down"]
        sentences.append(
            describe_call_counts(tested=tested, up=up, down=down, plural_noun=plural_noun, rule=rule)
        )
    return " ".join(sentences)
