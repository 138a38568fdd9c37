import itertools

import pytest

from birdbin.io.reporter.reader import read_reporter
from birdbin.io.sites.reader import read_sites
from birdbin.options.columns import ReporterColumns, SiteColumns


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Return a function that saves bytes unchanged, or text delimited by ` | ` or spaces as TSV."""
    directory, numbers = tmp_path_factory.mktemp("inputs"), itertools.count()

    def save(content):
        if isinstance(content, str):
            lines = [
                line.split("|") if " |" in line else line.split() for line in content.strip().splitlines()
            ]
            content = "".join("\t".join(cell.strip() for cell in line) + "\n" for line in lines).encode()
        if not isinstance(content, bytes):
            return content
        path = directory / f"input{next(numbers)}"
        path.write_bytes(content)
        return path

    return save


@pytest.fixture(scope="session")
def reporter(saved):
    def read(content, several_conditions=False, **options):
        options |= {name: saved(options[name]) for name in ("variant_map", "sample_map") if name in options}
        return read_reporter(saved(content), ReporterColumns(**options), several_conditions)

    return read


@pytest.fixture(scope="session")
def sites(saved):
    return lambda content, **options: read_sites(saved(content), SiteColumns(**options))


@pytest.fixture(scope="session")
def by_variant():
    """Return a function from a dataset to each variant's DNA (ref, alt) pairs, then its RNA pairs."""

    def get_counts(table):
        matrices = table.counts.dna, table.counts.rna
        return {
            name: [
                count
                for matrix in matrices
                for pair in zip(matrix.ref[index].tolist(), matrix.alt[index].tolist(), strict=True)
                for count in pair
            ]
            for index, name in enumerate(table.rows["variant"])
        }

    return get_counts
