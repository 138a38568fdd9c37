"""The statistical constants of the default method. Grids and iteration counts stay with their algorithms."""

from math import log


class Tuning:
    """Priors and decision thresholds, by stage. Effects and standard deviations are in natural logs.

    A constant without a derivation was chosen on the data of `validation.real_null`, and is checked on the
    independent scenarios of `validation.effects_calibration`.
    """

    # Copies and lanes. An inflation is a pair of replicates' variance over the binomial variance.
    MAX_COPY_INFLATION = 0.3
    MAX_LANE_INFLATION = 1.05  # plus three standard errors
    MAX_LANE_SIZE_RATIO = 10
    MIN_LANE_CONTRAST = 1.5  # the inflation between groups of lanes over that within them
    MIN_LANE_EXCESS = 0.4  # of the summed lanes' variance against the DNA. Below it, the empirical null acts.

    # Dispersion from replicates
    TREND_INTERCEPT_MEAN = 1.7  # of the normal prior on the log overdispersion
    TREND_PRECISION = (0.3, 4.0, 4.0)  # of the normal priors on the trend's intercept and slopes
    FACTOR_PRECISION = 10.0  # of the normal prior on the log of a replicate's factor
    MAX_TREND_SLOPE = 1.0  # overdispersion is at most proportional to depth
    TREND_DF = 16.0  # variants far from the trend are downweighted as under Student's t with this df
    FULL_WEIGHT_COUNT = 30.0  # effective minor allele reads at which a variant has full weight in the trend
    MIN_INFORMATIVE_COUNT = 4.0  # effective minor allele reads that a variant needs to inform its scale
    MIN_EFFECTIVE_DF = (
        0.1  # of the median variant. Two replicates with a precision ratio of 6 have this many.
    )
    MAX_CORRELATION = 0.9  # of the residuals of paired replicates
    LOW_MINOR_COUNT = 15  # below it, the closed form does not replace the exact likelihood
    DNA_PRIOR_DF = 20.0  # the library's information about a variant's DNA variance, in the closed form

    # Dispersion without replicates
    MIN_UNREPLICATED_EFFECT_Z = 2.0  # the smallest non-null effect, in median standard errors
    DEFAULT_TREND_BONUS = 0.008  # in log-likelihood per variant
    LARGE_EFFECT_RATIO = 16.0  # times the median squared difference, or 2.7 standard errors
    MIN_PITMAN_Z = 2.0  # at which the DNA varies significantly more across the library than the RNA
    MAX_SHRINKAGE_RATIO = 0.9  # shrinkage is ignored if it leaves more than this fraction of the variance
    LOG_OVERDISPERSION_SD = 0.25  # of variants about the trend; assumed, since one replicate cannot show it
    MAX_UNIDENTIFIED_INFLATION = 1.3  # of the median z-score's square: that of a library with 10% effects

    # Outliers
    DISCORDANCE_ALPHA = 0.01  # the level of the chi-square test of a variant's replicates
    MIN_OUTLIER_GAIN = 8.0  # in log-likelihood. The maximum over all splits rarely reaches it under the null.
    MIN_OUTLIER_CONCENTRATION = 0.3  # a zero count among deep nonzero replicates requires c < 1
    MIN_JACKPOT_SIZE = log(2)  # in a single replicate
    MIN_JACKPOT_FRACTION = (
        0.5  # of the highest activities. Most variants of an active element have no effect.
    )
    MIN_JACKPOT_COVERAGE = 0.25  # of the candidates, which the activities with that majority must include
    MIN_JACKPOT_BALANCE = 0.15  # the fraction on the less affected allele, which is 0.5 in expectation

    # Dropouts
    MIN_DROPOUT_COUNT = 3
    MIN_DROPOUT_RATE = 0.004  # with replicates, a lower rate may be the beta-binomial tail
    MAX_ZERO_PROBABILITY = 1e-3  # a count informs the rate if the model makes it zero less often than this
    OVERDISPERSION_MARGIN = 4.0  # the factor by which any variant may exceed the trend
    MIN_DROPOUT_FREQUENCY = 0.05  # an allele this common and with
    MIN_DROPOUT_READS = 100  # this many expected reads keeps some after a tenfold effect
    DROPOUT_SURPRISALS = (7, 25, 100)  # in a single replicate: from a zero probability of 1e-3 to the above
    MAX_NEAR_ZERO_COUNT = 2  # counts of 1 or 2 outnumber zeros at any Poisson mean above 0.73
    DROPOUT_P_VALUE_FACTOR = 4  # variants emptied by dropouts tie at one p-value, beside the other nulls

    # Barcode-level counts
    MIN_BARCODES = 3  # in the median oligo, to estimate the variance between barcodes
    BARCODE_HALF_DEPTHS = (0.5, 5.0, 50.0)  # candidates for the reads that give half the maximum weight
    MAX_BARCODE_PRIOR_DF = 100.0  # of the variance trend

    # The centre of the null
    CONTROL_DF = 8.0  # Student's t limits the influence of controls that have a true effect
    MIN_SHIFT_VARIANTS = 50
    MAX_SHIFT = log(2) / 2  # a shared effect beyond 1.41-fold is taken to be real
    MIN_SHIFT_Z = 0.2  # in standard errors. This shift raises the tail beyond z = 3 by cosh(0.6), or 19%.
    MAX_UNSHIFTED_FRACTION = 0.1  # of variants at 0, beyond which those are the nulls
    MIN_SHIFT_GAIN = 3.0  # in log-likelihood, over a null at 0
    ONE_SIDED_SPREADS = (1 / 3, 0.7)  # over the mode: not narrow, and yet over 92% of effects have one sign
    MAX_NARROW_EXCESS = 0.5  # of the variance about the mode over that of the replicates
    UNIMODAL_TAIL_RATIO = 2.35  # the 0.9 over the 0.5 quantile of |z|: 2.44 if normal, and less if bimodal
    PEAKED_TAIL_RATIO = 2.75  # that of Student's t on 5 df

    # The width of the null. An excess is the barcode variance over the replicate variance.
    MIN_NULL_VARIANTS = 20
    MIN_EFFECT_Z_SCORE = 2.5  # the smallest effect that the mixture separates from the null
    NULL_PSEUDO_COUNT = 10.0  # with the next, the penalty that favours the widest null that fits
    NULL_PSEUDO_FRACTION = 0.03
    MIN_NULL_EXCESS = 0.2  # libraries without barcode effects reach about half of this through weak effects
    MIN_NULL_GAIN = 0.8  # in log-likelihood: a one-sided test at 10%
    MIN_ASYMMETRY_Z = 2.33  # a two-sided test at 2%
    NEGLIGIBLE_SD = 0.04  # scatter below this and below the replicate error is taken for small true effects
    PRECISE_FRACTION = 0.75  # of variants, by replicate variance, whose z-scores measure the null
    PRECISE_SE = 0.5  # or all with a smaller standard error
    INACTIVE_FRACTION = 0.2  # of variants, by activity
    ASSUMED_NULL_FRACTION = 0.92  # for the median z-score. More true effects widen the null.
    MEDIAN_MARGIN = 0.92  # in standard errors of the median, so that small libraries err towards fewer calls
    MAX_TREND_Z = 4.6  # the two-sided 1% point of the barcode error; variants beyond it do not fit its trend
    MAX_TAIL_RATIO = 2.5  # the excess by the median over that by the mixture, which ignores the null's tails
    MIN_CLOSED_FORM_EXCESS = 0.6  # below this or the next, exact z-scores are needed to measure the null
    MIN_CLOSED_FORM_GAIN = 5.0
    PRIOR_BARCODE_SD = 0.3  # the prior median of one barcode's log activity, where their numbers are known
    BARCODE_DF = 4.0  # the tails of the summed barcodes of Mattioli et al. (2019), partitioned at random
    UNREPLICATED_EXCESS = 0.3  # the minimum with one RNA replicate, given barcode numbers or controls
    MAX_TAIL_LOSS = 1.35  # in log-likelihood: a one-sided test at 5% rejects a single replicate's t tails
    HEAVY_TAIL_SD = 0.18  # one RNA replicate's overdispersion has `BARCODE_DF` from this standard deviation
    NORMAL_BARCODE_SD = 0.15  # the df of an insignificant error is at least this variance over the error's
    NORMAL_EXCESS = 0.45  # and at least this over the excess

    # The prior on effects
    HYPERPRIOR_PSEUDO_COUNT = 10.0  # in variants
    ACTIVITY_QUANTILES = (0.4, 0.7, 0.9)  # the strata are finer where active elements are
    MIN_STRATUM_SIZE = 100
    STRATUM_PSEUDO_COUNT = 30.0  # in variants, drawn from the pooled prior
    MIN_STRATUM_GAIN = 8.0  # in log-likelihood, over the pooled prior
