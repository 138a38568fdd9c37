"""The input of BIRDbath, the BIRD authors' model for donor pools, as a wide table.

A record is ``(variant (id ID) (pool NUMBER (freq F) (DNA (ref N) (alt N)) (RNA (ref N) (alt N))) ...)``. A
pool may repeat ``DNA`` and ``RNA`` for its replicates.
"""

import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.io import limits
from birdbin.io.files.frames import open_frame
from birdbin.io.files.table import RawTable

BIRDBATH_SIGNATURE = b"(variant"
_COUNT = r"\(\s*{0}\s+(?P<{1}>\d{{1,12}})\s*\)\s*"
_TOKEN = re.compile(
    r"\s*(?:\(\s*variant\s*\(\s*id\s+(?P<id>[^\s()]+)\s*\)"
    r"|\(\s*pool\s+(?P<pool>[^\s()]+)\s*(?:\(\s*freq\s+[^\s()]+\s*\))?"
    rf"|\(\s*(?P<material>[DR]NA)\s*{_COUNT.format('ref', 'ref')}{_COUNT.format('alt', 'alt')}\)"
    r"|(?P<end>\)))"
)
_DEPTHS = frozendict(id=0, pool=1, alt=2)  # at which each token, named by its last group, may occur


def open_birdbath(text: str) -> RawTable:
    """Return one row for each variant. Samples are numbered ``dna1``, ``rna1`` and so on across the pools."""
    identifiers: list[str] = []
    cells: dict[tuple[str, str, int], list[tuple[int, int, int]]] = {}
    replicate_counts: Counter[tuple[str, str]] = Counter()
    pool = ""
    for token in _iterate_tokens(text):
        if token["id"]:
            identifiers.append(token["id"])
            replicate_counts.clear()
        elif token["pool"]:
            pool = token["pool"]
        elif material := token["material"]:
            replicate_counts[pool, material] += 1
            sample = cells.setdefault((pool, material, replicate_counts[pool, material]), [])
            sample.append((len(identifiers) - 1, int(token["ref"]), int(token["alt"])))
    limits.REPLICATES.check(len(cells) // 2)
    limits.CELLS.check(2 * len(cells) * len(identifiers))

    columns, pools, sample_counts = [pl.Series("variant", identifiers)], {}, Counter[str]()
    for (pool, material, _), entries in cells.items():
        sample_counts[material] += 1
        name = f"{material.lower()}{sample_counts[material]}"
        pools[name] = pool
        rows, *alleles = zip(*entries, strict=True)
        for allele, counts in zip(("ref", "alt"), alleles, strict=True):
            zeros = pl.zeros(len(identifiers), pl.Int64, eager=True)
            columns.append(zeros.scatter(rows, counts).alias(f"{name}_{allele}"))
    table = open_frame(pl.DataFrame(columns), "")
    table.sample_pools = pools
    table.notes.append(
        "BIRDbath's format: each pool's allele frequency comes from its reads, and not `freq`."
    )
    return table


def _iterate_tokens(text: str) -> Iterator[re.Match[str]]:
    """Yield the tokens of `text`, and raise `InvalidInputError` at a malformed or misplaced one."""
    position, end, depth = 0, len(text.rstrip()), 0
    while position < end or depth:
        token = _TOKEN.match(text, position)
        kind = token and token.lastgroup
        if token is None or (depth == 0 if kind == "end" else depth != _DEPTHS[str(kind)]):
            position += len(text[position:]) - len(text[position:].lstrip())
            raise InvalidInputError(
                f"Line {text.count('\n', 0, position) + 1} is not in BIRDbath's format, at "
                f"{text[position : position + 40] or 'the end of the file'!r}."
            )
        depth += -1 if kind == "end" else kind != "alt"
        position = token.end()
        yield token
