"""The responses of the calculator. Their fields are public in Python, JSON and REST."""

from pydantic import BaseModel, ConfigDict, Field

from birdbin.analyses.calculator.options import Unknown
from birdbin.analyses.studies.options import StudyName
from birdbin.options.pilots import Pilot
from birdbin.results.summary import SerializedOptions


class Answer(BaseModel):
    """Base class of the immutable responses."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class PowerAnswer(Answer):
    """A design with every option resolved, and its expected results. Other studies' fields are null."""

    sentence: str
    notes: list[str] = Field([], description="Caveats on the answer.")
    power: float = Field(description="The expected fraction of true effects that are called.")
    true_calls: float
    false_calls: float
    ceiling: float = Field(description="The power that unlimited reads would give.")
    study: StudyName
    fdr: float
    variants: int
    regulatory_fraction: float | None = None
    theta: float | None = None
    log2_theta: float | None = None
    theta_max: float | None = None
    maf: float | None = Field(None, description="Null where frequencies are spread as in the pilot.")
    dna_reads: float | None = None
    rna_reads: float | None = None
    dna_replicates: int | None = None
    rna_replicates: int | None = None
    shared_dna: bool | None = None
    concentration: float | None = None
    molecules: float | None = None
    dna_concentration: float | None = None
    barcodes: int | None = None
    barcode_sd: float | None = None
    control_count: int | None = None
    control_sd: float | None = None
    depth: float | None = None
    individuals: int | None = None
    heterozygosity: float | None = None
    replicates: int | None = None
    null_fraction: float | None = None
    strength: float | None = None
    null_shape: float | None = None
    overdispersion: float | None = None
    on_site_fraction: float | None = None
    counted_reads: int = Field(description="The reads in the count table, over all variants and samples.")
    total_reads: int = Field(description="The reads to order, over all variants and samples.")
    total_dna_reads: int | None = None
    total_rna_reads: int | None = None
    total_replicates: int = Field(description="The samples that cost `price_per_replicate`.")
    cost: float
    cost_of_reads: float
    cost_of_replicates: float
    source: str = Field(description="The origin of the overdispersion and of the abundances.")
    pilot_fit: Pilot | None = Field(None, description="The pilot, to give as `pilot_fit` in later questions.")


class Advice(Answer):
    """A change to a question, with which its target is reached."""

    text: str
    options: dict[str, float | None] = Field(description="The options to set or, where null, to omit.")
    cost: float = Field(description="The cost of the design that then solves the question.")


class SolveAnswer(PowerAnswer):
    """The solution or, if the target is unreachable, the design that was given."""

    solve_for: Unknown
    target_power: float
    reachable: bool
    advice: list[Advice] = Field(description="If the target is unreachable, alternative ways to reach it.")
    fewest_replicates: int | None = Field(
        None, description="The minimum RNA replicates with which some depth reaches the target."
    )


class Axis(Answer):
    """An option, and its values in ascending order."""

    name: str
    title: str
    values: list[float]


class PowerGrid(Answer):
    """The power at each combination of two options."""

    x: Axis
    y: Axis
    power: list[list[float]] = Field(description="One row for each y, with one value for each x.")


class Point(Answer):
    """One design on the map."""

    x: float
    y: float
    power: float
    cost: float


class PowerMap(PowerGrid):
    """A power grid with the contour of the target, the chosen design and the cheapest."""

    contour: list[float | None] = Field(description="For each y, the minimum x that reaches the target.")
    chosen: Point
    cheapest: Point | None


class NeedsTable(Answer):
    """For each y and x: the power of this design, and the reads and replicates that reach the target."""

    x: Axis
    y: Axis
    power: list[list[float]]
    reads: list[list[float | None]] = Field(description="Null where no depth reaches the target.")
    replicates: list[list[int | None]] = Field(description="The replicates for those reads.")


class Overview(Answer):
    """Everything that the calculator's page shows."""

    answer: SolveAnswer
    curves: PowerGrid
    map: PowerMap
    table: NeedsTable
    cheapest: PowerAnswer | None = Field(description="The cheapest design that reaches the target.")
    paragraph: str = Field(description="For a grant or a methods section.")
    solved_options: list[str] = Field(description="The options that are solved for even if given.")
    roc_options: SerializedOptions = Field(description="Options of the roc job that checks this design.")
