"""Which variants each construct of a reporter assay carries, from its ID."""

import polars as pl

from birdbin.io.detection.allele_labels import find_context_columns

_ALLELE_CONTEXT = "haplotype"


def list_construct_variants(rows: pl.DataFrame) -> pl.Series:
    """Return the variant IDs in each row's ``variant``, as a list.

    A haplotype lists its variants with commas, semicolons or plus signs. What follows ``@`` names the
    construct, as does a window or strand that the reader appended to a repeated ID.
    """
    identifier = pl.col("variant")
    for name in reversed(find_context_columns(rows.columns)):
        if _ALLELE_CONTEXT not in name.lower():
            suffix = pl.concat_str(pl.lit(":"), pl.col(name).cast(pl.String))
            identifier = identifier.str.strip_suffix(suffix.fill_null(""))
    names = identifier.str.replace("@.*", "").str.extract_all(r"[^,;+\s]+")
    return rows.select(names).to_series()
