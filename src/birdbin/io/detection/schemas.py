"""What detection returns and a reader applies: the role of each column of an opened table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from birdbin.data.samples import Material, Sample, SampleOrigin
from birdbin.io.detection.allele_columns import ColumnPair
from birdbin.io.detection.header import is_default_name
from birdbin.io.detection.materials import MaterialClassifier
from birdbin.io.files.table import UNUSED_ROLE, RawTable, is_internal
from birdbin.io.files.vcf import FIXED_COLUMNS
from birdbin.io.positions import LocusColumns


@dataclass(frozen=True)
class SampleColumns:
    """The count columns of one sample of a reporter assay.

    Attributes
    ----------
    name, condition, replicate, individual, pool, covariates, origins
        As in `birdbin.data.samples.Sample`, where known so far.
    material
        None if it is unknown, or if the rows of a long table state it.
    columns
        Its count column, or its ref and its alt count column.
    pairing_key
        Equal for the DNA and RNA samples that share the rows of a long table.
    stem
        Its name without the replicate of a long table.
    aliases
        Other names by which an option may select it.
    origin_columns
        The first count column of each of `origins`, as it is named in its input.
    """

    name: str
    material: Material | None
    columns: tuple[str, ...]
    condition: str | None = None
    replicate: str | None = None
    pairing_key: str | None = None
    stem: str | None = None
    aliases: tuple[str, ...] = ()
    individual: str | None = None
    pool: str | None = None
    covariates: Mapping[str, str] = frozendict()
    origins: tuple[SampleOrigin, ...] = ()
    origin_columns: tuple[str, ...] = ()

    def to_sample(self) -> Sample:
        """Return its row of the sample table."""
        labels = self.condition, self.replicate, self.individual, self.pool
        return Sample(self.name, self.material, *labels, self.covariates, self.origins)


@dataclass(frozen=True)
class ReporterSchema:
    """The column roles of a reporter assay's table.

    Layouts differ in three independent ways: alleles are in columns or in rows, samples are in columns or in
    rows, and a row is one barcode or their sum. So a layout is a set of roles, with no parser of its own.

    Attributes
    ----------
    table, materials
        The input, and the classifier of its samples.
    samples
        The count columns. Empty for BIRD's format, in which each row states its replicate counts.
    identifier
        The column of IDs.
    allele, barcode
        The columns of allele labels and of barcodes. `barcode` equals `identifier` if IDs end in a barcode.
    sample_keys
        The columns that identify the sample of a row in a long table, by role.
    detail_keys
        The columns that distinguish variants or oligos with the same ID.
    locus
        The position and allele columns.
    barcode_count_columns
        The columns that state the number of ref barcodes, and those for alt barcodes.
    is_bird_format, has_variant_map
        Whether the input is in BIRD's headerless format, and whether a companion file pairs its oligos.
    has_oligo_ids
        Whether `identifier` names oligos, not variants.
    """

    table: RawTable
    materials: MaterialClassifier
    samples: list[SampleColumns] = field(default_factory=list)
    identifier: str | None = None
    allele: str | None = None
    barcode: str | None = None
    sample_keys: dict[str, str] = field(default_factory=dict)
    detail_keys: Sequence[str] = ()
    locus: LocusColumns = field(default_factory=LocusColumns)
    barcode_count_columns: Sequence[Sequence[str]] = ((), ())
    is_bird_format: bool = False
    has_variant_map: bool = False
    has_oligo_ids: bool = False

    @property
    def has_allele_columns(self) -> bool:
        """Whether each row has the counts of both alleles."""
        return self.is_bird_format or len(self.samples[0].columns) == 2

    @property
    def count_columns(self) -> set[str]:
        """The count columns of all samples."""
        return {column for sample in self.samples for column in sample.columns}

    @property
    def title(self) -> str:
        """The name of the layout, which is stored in summaries."""
        if self.is_bird_format:
            return "BIRD's own"
        unit = "a variant" if self.has_allele_columns else "an oligo" if self.has_oligo_ids else "an allele"
        unit = "a barcode" if self.barcode else unit
        if self.has_variant_map:
            unit += ", with a variant map"
        if self.sample_keys:
            return f"Long: one row a sample of {unit}"
        return "Wide: one row a variant" if unit == "a variant" else f"One row {unit}"

    def get_roles(self, used: Mapping[str, Material | None], passthrough: Collection[str]) -> dict[str, str]:
        """Return each column's role, given the materials of the `used` ones, and the `passthrough` ones."""
        if self.is_bird_format:
            return dict.fromkeys(self.table.columns, "replicate numbers and counts") | {"column_1": "variant"}
        passthrough = {*passthrough, *(name.removesuffix("_alt") for name in passthrough)}
        roles = {c: UNUSED_ROLE for c in self.table.columns if not (c in passthrough or is_default_name(c))}
        roles |= self.locus.roles
        roles |= {column: "barcode numbers" for columns in self.barcode_count_columns for column in columns}
        suffixes = ("ref counts", "alt counts") if self.has_allele_columns else ("counts",)
        for sample in self.samples:
            if self.sample_keys or sample.columns[0] in used:
                for column, suffix in zip(sample.columns, suffixes, strict=True):
                    roles[column] = f"{used.get(sample.columns[0], sample.material) or ''} {suffix}".strip()
        identifier_role = "oligo" if self.has_oligo_ids else "variant"
        keys = {"barcode": self.barcode, identifier_role: self.identifier, "allele": self.allele}
        return roles | {column: role for role, column in (self.sample_keys | keys).items() if column}


@dataclass(frozen=True)
class SiteCountSchema:
    """A table of sites with columns of allele counts: a plain table, or the output of most tools.

    Attributes
    ----------
    table, title
        The input, and the name of its layout.
    samples
        The replicates of each sample.
    genomic
        The counts in genomic DNA.
    total
        The column of total counts, from which one allele's are computed if it has no column.
    counted_allele
        ``alt``, ``maternal`` or ``haplotype_a``.
    includes_homozygotes
        Whether the format lists homozygous sites too.
    annotations
        The columns of the expected fraction, dosage, genotype, its quality and phase set, by role.
    strands
        The forward and reverse columns that are summed into each internal column of `pairs`.
    """

    table: RawTable
    title: str
    samples: dict[str, list[ColumnPair]]
    genomic: Sequence[ColumnPair] = ()
    total: str | None = None
    counted_allele: str = "alt"
    includes_homozygotes: bool = False
    annotations: dict[str, str] = field(default_factory=dict)
    strands: dict[str, list[str]] = field(default_factory=dict)

    @property
    def pairs(self) -> list[ColumnPair]:
        """All pairs of count columns."""
        return [pair for pairs in (*self.samples.values(), self.genomic) for pair in pairs]

    @property
    def count_roles(self) -> dict[str, str]:
        """The role of each count column of the input."""
        roles = {self.total: "total counts"} if self.total else {}
        for pair in self.pairs:
            material = "genomic DNA " if pair in self.genomic else ""
            for allele, column in (("ref", pair.ref), ("alt", pair.alt)):
                roles |= dict.fromkeys(self.strands.get(column, [column]), f"{material}{allele} counts")
        return {column: role for column, role in roles.items() if not is_internal(column)}


@dataclass(frozen=True)
class AlleleSeqSchema:
    """AlleleSeq's counts of each base. `columns` holds each column by its normalized name."""

    table: RawTable
    columns: dict[str, str]
    title = "AlleleSeq"


@dataclass(frozen=True)
class VcfSchema:
    """A VCF, with its selected `samples` and its `other_samples`."""

    table: RawTable
    samples: list[str]
    other_samples: list[str]
    title = "VCF"

    @property
    def fixed_columns(self) -> list[str]:
        """The columns before the samples."""
        return self.table.head.columns[: len(FIXED_COLUMNS)]


type SiteSchema = SiteCountSchema | AlleleSeqSchema | VcfSchema


@dataclass(frozen=True)
class SiteKeyColumns:
    """The columns that identify the site, region, sample and replicate of a row, in any layout."""

    locus: LocusColumns
    variant: str | None
    region: str | None
    sample: str | None
    replicate: str | None

    @property
    def roles(self) -> dict[str, str]:
        """The role of each column that is present."""
        roles = ("variant", "region", "sample", "replicate")
        return self.locus.roles | {column: role for role in roles if (column := getattr(self, role))}
