"""A pilot for the calculator and the simulators, from a file of counts or from the result of its analysis."""

from typing import Any

from birdbin.analyses.studies.options import PilotOptions, StudyOptions
from birdbin.analyses.studies.registry import STUDIES
from birdbin.errors import InvalidInputError
from birdbin.options.pilots import Pilot
lazy from birdbin.analyses.registry import ANALYSES
lazy from birdbin.results.result import Result


def resolve_pilot(options: StudyOptions) -> Pilot | None:
    """Return ``pilot_fit``, or fit ``pilot``, which is a file or, in Python, a frame or a result."""
    if not isinstance(options, PilotOptions) or options.pilot is None:
        return options.pilot_fit
    analysis, result = ANALYSES[options.kind.pilot_analysis], options.pilot
    if not isinstance(result, Result):
        names = PilotOptions.model_fields.keys() & analysis.options.model_fields.keys()
        result = analysis.run(
            [result], {name: value for name, value in options if name in names and value is not None}
        )
    if (job := result.summary["job"]) != analysis.name:
        raise InvalidInputError(
            f"pilot: the study {options.study} needs a result of {analysis.name}, not of {job}."
        )
    pilot: Pilot = options.kind.fit_pilot(result)
    return pilot


def fit_pilot(result: Result[Any]) -> Pilot:
    """Reduce `result` to a pilot, as the first study that accepts its analysis does."""
    job = result.summary["job"]
    for kind in STUDIES.values():
        if kind.pilot_analysis == job:
            pilot: Pilot = kind.fit_pilot(result)
            return pilot
    expected = " or ".join(dict.fromkeys(kind.pilot_analysis for kind in STUDIES.values()))
    raise InvalidInputError(f"A pilot is a result of {expected}, not of {job}.")
