"""The assignment of sites to genes or peaks, and the table ``regions``."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from birdbin.analyses.imbalance.study import SampleSites, Study
from birdbin.analyses.imbalance.testing import ESTIMATE_COLUMNS, RegionMembership, SampleResult
from birdbin.analyses.labels import label_calls
from birdbin.errors import InvalidInputError
from birdbin.io.positions import normalize_chromosome

# Memory grows with the pairs of a region and a site, so they are limited in proportion to the input.
BASE_MEMBERSHIPS, MEMBERSHIPS_PER_SITE, MAX_MEMBERSHIPS = 2_000_000, 5, 20_000_000
_CHROMOSOME_STRIDE = 2**41  # between chromosomes, in a genome-wide coordinate
_SPAN = (pl.col("chromosome").first(), pl.col("start").min(), pl.col("end").max())
_ESTIMATE_COLUMNS = tuple(name for name in ESTIMATE_COLUMNS if name != "p_value")


@dataclass(frozen=True)
class Regions:
    """The regions of a study, and the sites of each sample that they contain."""

    spans: pl.DataFrame  # `region`, `chromosome`, `start`, `end` and `region_id`, in input order
    memberships: list[RegionMembership]


def find_regions(study: Study, bed: pl.DataFrame | None) -> Regions | None:
    """Take the regions from `bed`, or else from the region column. Intervals with one name are one region."""
    if bed is not None:
        intervals = bed.with_columns(pl.col("start") + 1)
    elif not study.sites["region"].count():
        return None
    else:
        intervals = study.sites.drop_nulls("region").with_columns(start="position", end="position")
    spans = intervals.group_by("region", maintain_order=True).agg(_SPAN)
    spans = spans.with_columns(region_id=pl.col("region").rank("ordinal").cast(pl.Int64))
    region_ids = spans.select("region", "region_id")
    intervals = intervals.join(region_ids, on="region")
    limit = min(BASE_MEMBERSHIPS + MEMBERSHIPS_PER_SITE * len(study.sites), MAX_MEMBERSHIPS)

    memberships, total = [], 0
    for sample in study.samples:
        sites = study.sites[sample.rows].with_row_index("site").filter(pl.Series(sample.is_valid))
        if bed is None:
            pairs = sites.join(region_ids, on="region")
        else:
            ordered_sites, ranges = _find_site_ranges(sites, intervals, sample.name)
            if (total := total + int((ranges["stop"] - ranges["first"]).sum())) > limit:
                raise InvalidInputError(
                    f"The regions overlap at least {total:,} sites, counted once for each region and sample; "
                    f"the maximum for this input is {limit:,}. Merge overlapping regions, or give fewer."
                )
            pairs = ranges.select("region_id", index=pl.int_ranges("first", "stop")).explode("index")
            pairs = pairs.with_columns(ordered_sites.gather(pairs["index"]))
        pairs = pairs.select("region_id", "site").sort("region_id", "site")
        memberships.append(RegionMembership(*(np.array(column, np.int64) for column in pairs)))
    return Regions(spans, memberships)


def _find_site_ranges(
    sites: pl.DataFrame, intervals: pl.DataFrame, sample_name: str
) -> tuple[pl.Series, pl.DataFrame]:
    """Return the sites in genome order, and each region's disjoint ranges ``first:stop`` of them."""
    if sites["position"].null_count():
        raise InvalidInputError(
            f"The option regions needs sites with chromosomes and positions, which {sample_name} lacks."
        )
    key = normalize_chromosome(pl.col("chromosome")).alias("name")
    codes = sites.select(key).unique().with_row_index("code")
    offset = pl.col("code").cast(pl.Int64) * _CHROMOSOME_STRIDE
    sites = sites.with_columns(key).join(codes, on="name")
    sites = sites.select("site", coordinate=offset + pl.col("position")).sort("coordinate")
    bounds = pl.col("start", "end").clip(0, _CHROMOSOME_STRIDE - 1) + offset
    intervals = intervals.with_columns(key).join(codes, on="name").with_columns(bounds)
    ranges = intervals.select(
        "region_id",
        first=np.searchsorted(sites["coordinate"], intervals["start"]),
        stop=np.searchsorted(sites["coordinate"], intervals["end"], side="right"),
    ).sort("region_id", "first")
    covered = pl.col("stop").cum_max().shift().over("region_id")  # The exons of a gene's isoforms overlap.
    ranges = ranges.with_columns(first=pl.max_horizontal("first", covered))
    return sites["site"], ranges.filter(pl.col("first") < pl.col("stop"))


def build_regions_table(
    spans: pl.DataFrame, sample: SampleSites, membership: RegionMembership, result: SampleResult
) -> pl.DataFrame:
    """Return one row for each of `spans`, whether or not it was tested in `sample`."""
    members = pl.DataFrame(
        {"region_id": membership.region, "total_reads": result.columns["total_reads"][membership.site]}
    )
    totals = members.group_by("region_id").agg(pl.col("total_reads").sum(), sites=pl.len().cast(pl.Int64))
    dtypes = {"region_id": np.int64, "lead": np.int64, "sites_used": np.int64, "phased": np.bool_}
    columns = result.regions or {
        name: np.empty(0, dtypes.get(name)) for name in (*dtypes, "call", *_ESTIMATE_COLUMNS)
    }
    position = sample.counts.position
    tested = pl.DataFrame(columns).with_columns(
        call=label_calls(columns["call"]),
        lead_position=pl.lit(None, pl.Int64) if position is None else position[columns["lead"]],
    )
    table = spans.join(totals, on="region_id", how="left", maintain_order="left")
    table = table.join(tested, on="region_id", how="left", maintain_order="left")
    status = pl.when(pl.col("call").is_not_null()).then(pl.lit("ok")).when(pl.col("sites").is_null())
    return table.select(
        *("region", "chromosome", "start", "end"),
        status.then(pl.lit("no_sites")).otherwise(pl.lit("no_tested_sites")).alias("status"),
        "call",
        pl.col("sites", "sites_used").fill_null(0),
        "phased",
        pl.col("total_reads").fill_null(0),
        "lead_position",
        *_ESTIMATE_COLUMNS,
    )
