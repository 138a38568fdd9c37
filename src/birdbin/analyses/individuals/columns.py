"""The headings and explanations of the columns of a cohort analysis and of a comparison of imbalance."""

from birdbin.results.columns import Column

COHORT_COLUMNS = frozendict(
    call=Column(
        "Call", "Up or down: the counted allele is favoured or disfavoured. A called region is always up."
    ),
    log2_effect=Column(
        "Pooled log₂ ratio",
        "The counted allele over the other, relative to each individual's background. For a region, "
        "the major haplotype over the minor in those who are imbalanced.",
    ),
    fraction=Column(
        "Fraction", "The pooled fraction of the counted allele, without reference bias or copy number."
    ),
    heterogeneity=Column(
        "I²", "The part of the variance between individuals that their nulls do not explain."
    ),
    individual_count=Column("Individuals", "Heterozygous individuals with reads."),
    imbalanced_fraction=Column(
        "Fraction imbalanced", "The estimated fraction of individuals that are imbalanced."
    ),
    imbalanced_count=Column("Imbalanced", "That fraction of the individuals with reads."),
    outlier_rate=Column("Outlier rate", "The fraction of sites at which this individual alone deviates."),
)
COMPARISON_COLUMNS = frozendict(
    call=Column("Call", "Up or down: the counted allele gains or loses relative to the control."),
    log2_effect=Column(
        "log₂ odds ratio", "The change of allelic ratio, without differences of bias or copy number."
    ),
    fraction_control=Column(
        "Fraction in control", "The counted allele's observed fraction of the control's reads."
    ),
    fraction_treated=Column(
        "Fraction in treated", "The counted allele's observed fraction of the treated reads."
    ),
    individual_count=Column("Individuals", "The individuals in which the region was tested."),
)
