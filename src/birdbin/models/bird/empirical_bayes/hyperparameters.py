"""The hyperparameters of a fit, and their JSON form in a summary's ``learned`` key.

The JSON keys are stored in results and are public, so they are independent of the attribute names.
"""

from dataclasses import asdict, dataclass, replace
from typing import Literal, NotRequired, Self, TypedDict, cast

from birdbin.errors import InvalidInputError
from birdbin.models.bird.empirical_bayes.dispersion import DispersionParameters, DropoutParameters
from birdbin.models.bird.empirical_bayes.empirical_null import EmpiricalNull
from birdbin.models.bird.empirical_bayes.prior import EffectPrior, StratifiedPrior
from birdbin.models.bird.empirical_bayes.replicate_groups import AssayGroups, ReplicateGroups

FORMAT_VERSION = 2
_VERSION_1_INVERSE_BARCODE_COUNT = 2 / 6  # its barcode variance was that of one of six barcodes per allele

type EffectSource = Literal["replicates", "barcodes", "pools"]
type LibraryType = Literal["dna", "rna"]

_DISPERSION_ATTRIBUTES = frozendict(
    trend="trend",
    shares="replicate_factors",
    departures="dispersion_prior_weights",
    multiple="variance_inflation_factor",
    replicated="replicated",
    wild="outlier_rate",
    sizes="size_factors",
    most_uneven="outlier_threshold",
    suspect_departures="outlier_prior_weights",
)


class _SerializedDispersion(TypedDict):
    trend: list[float]
    shares: list[float]
    departures: list[float]
    multiple: float
    replicated: bool
    wild: NotRequired[float]  # birdbin 0.1.0 stored neither this key nor those below
    sizes: NotRequired[list[float]]
    most_uneven: NotRequired[float]
    suspect_departures: NotRequired[list[float]]


class _SerializedDropouts(TypedDict):
    rate: float
    trend: list[float]


class _SerializedGroups(TypedDict):
    names: list[str]
    copies: list[list[int]]
    lanes: list[list[int]]


class _SerializedEffects(TypedDict):
    version: int
    source: EffectSource
    centre: float
    centre_variance: float
    barcode_variance: float
    prior: dict[str, list[float]]  # the first stratum's, if there are several
    stratum_weights: NotRequired[list[list[float]]]  # version 1 stored neither this key nor the next
    activity_edges: NotRequired[list[float]]


class SerializedHyperparameters(_SerializedEffects):
    """The JSON form of `AssayHyperparameters`. Results older than birdbin 0.2.1 lack ``dropouts``."""

    noise: dict[LibraryType, _SerializedDispersion]
    dropouts: NotRequired[dict[LibraryType, _SerializedDropouts]]
    replicate_groups: NotRequired[dict[LibraryType, _SerializedGroups]]
    pairing: float


class SerializedDifferentialHyperparameters(_SerializedEffects):
    """The JSON form of `DifferentialHyperparameters`."""

    shared_dna: bool
    control: SerializedHyperparameters
    treated: SerializedHyperparameters
    pairing: float


@dataclass(frozen=True)
class EffectHyperparameters:
    """The `source` of the effects' likelihood, their empirical `null`, and their `prior`."""

    source: EffectSource
    null: EmpiricalNull
    prior: StratifiedPrior

    def serialize(self) -> _SerializedEffects:
        """Return the JSON form."""
        first = self.prior.priors[0]
        return {
            "version": FORMAT_VERSION,
            "source": self.source,
            "centre": self.null.centre,
            "centre_variance": self.null.centre_variance,
            "barcode_variance": self.null.barcode_variance,
            "prior": {"weights": first.weights, "means": first.means, "sds": first.sds},
            "stratum_weights": [prior.weights for prior in self.prior.priors],
            "activity_edges": self.prior.edges,
        }

    @classmethod
    def deserialize(cls, stored: _SerializedEffects) -> Self:
        """Read the JSON form of any version. Raises `InvalidInputError` for one above `FORMAT_VERSION`."""
        if (version := stored["version"]) > FORMAT_VERSION:
            raise InvalidInputError(
                f"The result's `learned` hyperparameters have version {version}; this release of birdbin "
                f"reads versions up to {FORMAT_VERSION}. Upgrade birdbin, or run the analysis again."
            )
        variance = stored["barcode_variance"] * (_VERSION_1_INVERSE_BARCODE_COUNT if version == 1 else 1)
        first = stored["prior"]
        priors = [
            EffectPrior(weights, first["means"], first["sds"])
            for weights in stored.get("stratum_weights", [first["weights"]])
        ]
        null = EmpiricalNull(stored["centre"], stored["centre_variance"], variance)
        return cls(stored["source"], null, StratifiedPrior(priors, stored.get("activity_edges", [])))


@dataclass(frozen=True)
class AssayHyperparameters:
    """The hyperparameters of one assay. `correlation` is that of the DNA and RNA residuals."""

    dispersion: dict[LibraryType, DispersionParameters]
    dropouts: dict[LibraryType, DropoutParameters]
    correlation: float
    effects: EffectHyperparameters
    groups: AssayGroups

    @classmethod
    def from_pools(cls, effects: EffectHyperparameters) -> Self:
        """Return those of donor pools, whose variation is in each variant's result row and not in these."""
        independent = ReplicateGroups([], [], [])
        return cls({}, {}, 0.0, replace(effects, source="pools"), AssayGroups(independent, independent))

    def serialize(self) -> SerializedHyperparameters:
        """Return the JSON form, which omits dropout rates of 0."""
        return {
            "noise": {name: _serialize_dispersion(value) for name, value in self.dispersion.items()},
            "dropouts": {
                name: {"rate": value.rate, "trend": value.trend}
                for name, value in self.dropouts.items()
                if value.rate
            },
            "replicate_groups": cast(dict[LibraryType, _SerializedGroups], asdict(self.groups)),
            "pairing": self.correlation,
            **self.effects.serialize(),
        }

    @classmethod
    def deserialize(cls, stored: SerializedHyperparameters) -> Self:
        """Read the JSON form."""
        effects = EffectHyperparameters.deserialize(stored)
        dispersion = {name: _deserialize_dispersion(value) for name, value in stored["noise"].items()}
        dropouts = dict.fromkeys(dispersion, DropoutParameters())
        for name, value in stored.get("dropouts", {}).items():
            dropouts[name] = DropoutParameters(value["rate"], value["trend"])
        groups = {
            name: ReplicateGroups(**value) for name, value in stored.get("replicate_groups", {}).items()
        }
        independent = ReplicateGroups([], [], [])
        assay_groups = AssayGroups(groups.get("dna", independent), groups.get("rna", independent))
        return cls(dispersion, dropouts, stored["pairing"], effects, assay_groups)


@dataclass(frozen=True)
class DifferentialHyperparameters:
    """The hyperparameters of a comparison of two conditions.

    `correlation` is that of the two conditions' RNA residuals, and `effects` describes the differences.
    """

    shared_dna: bool
    control: AssayHyperparameters
    treated: AssayHyperparameters
    correlation: float
    effects: EffectHyperparameters

    def serialize(self) -> SerializedDifferentialHyperparameters:
        """Return the JSON form."""
        return {
            "shared_dna": self.shared_dna,
            "control": self.control.serialize(),
            "treated": self.treated.serialize(),
            "pairing": self.correlation,
            **self.effects.serialize(),
        }

    @classmethod
    def deserialize(cls, stored: SerializedDifferentialHyperparameters) -> Self:
        """Read the JSON form."""
        effects = EffectHyperparameters.deserialize(stored)
        control, treated = map(AssayHyperparameters.deserialize, (stored["control"], stored["treated"]))
        return cls(stored["shared_dna"], control, treated, stored["pairing"], effects)


def _serialize_dispersion(dispersion: DispersionParameters) -> _SerializedDispersion:
    values = asdict(dispersion)
    return cast(_SerializedDispersion, {key: values[name] for key, name in _DISPERSION_ATTRIBUTES.items()})


def _deserialize_dispersion(stored: _SerializedDispersion) -> DispersionParameters:
    values = {_DISPERSION_ATTRIBUTES[key]: value for key, value in stored.items()}
    return DispersionParameters(**values)  # type: ignore[arg-type]
