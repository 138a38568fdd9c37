"""Headings and explanations of the columns that analyses share. `Analysis.columns` overrides them."""

from birdbin.results.columns import Column

_LOW = Column("95% low", "The lower end of the 95% interval of the estimate before it.")
_HIGH = Column("95% high", "The upper end of that interval.")

LEADING_COLUMNS = frozendict(
    variant=Column("Variant", "Its ID in your input."),
    element=Column("Element", "Its ID in your input."),
    sample=Column("Sample", "The sample or file that the row was tested in."),
    individual=Column("Individual", "The donor or cell line."),
    region=Column("Region", "The gene or peak."),
    chromosome=Column("Chromosome", "As named in your input."),
    position=Column("Position", "Counted from 1."),
    start=Column("Start", "The first position, counted from 1."),
    end=Column("End", "The last position, which is included."),
    condition=Column("Condition", "The condition that the row describes."),
    status=Column("Status", "“ok”, or why the row was not tested."),
    call=Column(
        "Call", "“up” or “down” where the row passes the threshold. “none” does not prove no effect."
    ),
    log2_effect_control=Column("log₂ in control", "The allelic effect in the control."),
    log2_effect_treated=Column("log₂ in treated", "The allelic effect in the treated condition."),
    log2_effect=Column(
        "log₂ effect",
        "The alt allele’s activity over the ref allele’s: 1 is double, −1 is half. The default method "
        "shrinks noisy estimates towards 0.",
    ),
    log2_low=_LOW,
    log2_high=_HIGH,
    log2_ratio=Column("log₂ ratio", "The estimate without shrinkage, for meta-analysis."),
    fraction=Column("Fraction", "The estimated fraction of reads from the counted allele."),
    fraction_low=_LOW,
    fraction_high=_HIGH,
    background=Column(
        "Background", "The fraction expected without imbalance, from reference bias and copy number."
    ),
    p_value=Column("p-value", "Two-sided, and not corrected for multiple testing."),
    lfdr=Column("Local FDR", "The probability that this row has no imbalance."),
    q_value=Column("q-value", "The expected fraction of false calls among this row and all stronger ones."),
    prob_regulatory=Column(
        "P(regulatory)",
        "The probability that the effect is large: beyond the option regulatory_effect, 1.25-fold by "
        "default. It is near 0 for a small effect that is measured precisely, even one that is called.",
    ),
    verdict=Column(
        "Verdict",
        "“effect” if the row is called, however small its effect; “no_effect” if a large effect is ruled "
        "out; otherwise “undecided”, for want of data.",
    ),
    **{
        f"{material.lower()}_{allele}": Column(
            f"{material} {allele}", f"{material} reads of the {allele} allele, summed over replicates."
        )
        for material in ("DNA", "RNA")
        for allele in ("ref", "alt")
    },
    allele_reads=Column("Allele reads", "Reads of the counted allele, summed over replicates."),
    total_reads=Column("Reads", "Reads of both alleles, summed over replicates."),
)
"""The columns that are displayed first, in this order."""

COLUMNS = LEADING_COLUMNS | frozendict(
    log2_se=Column("SE", "The standard error of the log₂ estimate."),
    prob_down=Column("P(down)", "The posterior probability that the effect is negative."),
    prob_up=Column("P(up)", "The posterior probability that the effect is positive."),
    log2_ratio_se=Column("SE of ratio", "The standard error of the log₂ ratio."),
    log2_expected_se=Column(
        "Expected SE", "The standard error that these reads would give without an effect."
    ),
    log2_activity_ref=Column(
        "log₂ ref activity", "The ref allele’s RNA over its DNA; 0 is the library’s mean."
    ),
    log2_activity_alt=Column("log₂ alt activity", "The same for the alt allele."),
    barcode_df=Column("Barcode df", "The degrees of freedom of the variance between barcodes."),
    **{
        f"log2_{end}_{condition}": Column(f"95% {end} in {condition}", f"An end of the {condition} interval.")
        for condition in ("control", "treated")
        for end in ("low", "high")
    },
    **{
        f"{material.lower()}_{allele}_control": Column(
            f"{material} {allele} in control", f"The control’s {material} reads of the {allele} allele."
        )
        for material in ("DNA", "RNA")
        for allele in ("ref", "alt")
    },
    allele=Column("Allele", "The counted allele: alt, or maternal where the input names parents."),
    possible_genotype_error=Column("Possibly homozygous", "Nearly all reads are of one allele."),
    sites=Column("Sites", "The heterozygous sites in it."),
    sites_used=Column("Sites used", "Those far enough apart to count as separate evidence."),
    phased=Column("Phased", "Whether the sites used lie in one phase set."),
    lead_position=Column("Lead site", "The deepest site, whose counted allele marks the reported haplotype."),
    copy_ratio=Column("Copy ratio", "Reads of the major haplotype over the minor."),
    major_fraction=Column("Major fraction", "The major haplotype’s fraction of reads."),
    source=Column("Source", "Whether the ratio was learned from the reads, or given as a dosage."),
    sample_count=Column("Samples", "The samples of the individual."),
    overdispersion=Column("Overdispersion", "The beta-binomial ρ of balanced sites: 0 is binomial."),
    skewed_fraction=Column("Skewed fraction", "The fraction of sites in regions of unequal copy number."),
    genotype_error_rate=Column("Genotype errors", "The estimated fraction of sites that are homozygous."),
    cell=Column("Cell", "The number of the simulated design."),
    method=Column("Method", "The method that analysed the simulated counts."),
    auc=Column("AUC", "The area under the ROC curve: 0.5 is chance, and 1 a perfect ranking."),
    auprc=Column("AUPRC", "The area under the precision–recall curve."),
    fdr=Column("Nominal FDR", "The false discovery rate at which calls were made."),
    calls=Column("Calls", "The rows called at that rate."),
    sensitivity=Column("Sensitivity", "The fraction of true effects that were called."),
    realised_fdr=Column("Realised FDR", "The fraction of calls that were false."),
    predicted_power=Column("Calculator’s power", "The sensitivity that the formula predicts."),
    best_sensitivity=Column(
        "Sensitivity at that true FDR", "At the best threshold whose realised FDR is within the nominal one."
    ),
)
"""All shared columns. Those that are not leading keep their order in the table."""

CHANGE_COLUMN = Column("log₂ change", "The effect in the treated condition, less that in the control.")
"""The column ``log2_effect`` of a table that also has ``log2_effect_control``."""
