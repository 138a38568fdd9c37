"""The part of every summary that is needed to reproduce the result."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path
from platform import python_version

from birdbin.options.base import Options
from birdbin.results.summary import InputSummary, Provenance
from birdbin.version import __version__


def build_provenance(job: str, options: Options, inputs: Sequence[InputSummary] = ()) -> Provenance:
    """Return the provenance of a run of the analysis `job`. A file option is recorded by its base name."""
    file_options = options.list_file_options()
    serialized = options.model_dump(mode="json", exclude=set(file_options))
    serialized |= {name: _get_file_name(getattr(options, name)) for name in file_options}
    return Provenance(
        job=job,
        options=serialized,
        seed=serialized.get("seed"),
        inputs=list(inputs),
        versions=dict(_get_versions()),
    )


@cache
def _get_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "polars")}
    return {"birdbin": __version__, "python": python_version(), **libraries}


def _get_file_name(source: object) -> str | None:
    if isinstance(source, str | Path):
        return Path(source).name
    return None if source is None else "data frame"
