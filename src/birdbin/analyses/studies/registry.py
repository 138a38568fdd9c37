"""The values of the option ``study``."""

from typing import Any

from birdbin.analyses.studies.activity import ActivityKind
from birdbin.analyses.studies.definition import StudyKind
from birdbin.analyses.studies.imbalance import ImbalanceKind
from birdbin.analyses.studies.individuals import CohortKind, ConditionsKind
from birdbin.analyses.studies.reporter import CompareKind, EffectsKind

STUDIES: dict[str, StudyKind[Any, Any]] = {
    kind.name: kind
    for kind in (
        EffectsKind(),
        CompareKind(),
        ActivityKind(),
        ImbalanceKind(),
        ConditionsKind(),
        CohortKind(),
    )
}
"""Every kind of study, by name."""

UNKNOWNS = {name: label for kind in STUDIES.values() for name, label in kind.unknowns.items()}
"""The label of every value of ``solve_for``."""


def list_studies(option: str) -> list[str]:
    """Return the names of the studies to which `option` applies."""
    return [name for name, kind in STUDIES.items() if option in kind.specific_options] or list(STUDIES)
