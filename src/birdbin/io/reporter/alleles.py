"""Matching oligos by their allele labels: a variant is an alt oligo and its reference oligo."""

import polars as pl

from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.detection.allele_labels import ALLELE_IN_ID, ALT_LABEL, REF_LABEL, find_context_columns
from birdbin.io.files.cells import get_text
from birdbin.io.files.table import LINE, RawTable, is_internal
from birdbin.io.positions import LocusColumns
from birdbin.io.reporter.rows import ALT, ELEMENT, ID, LABEL, REF, make_unique_ids

_IS_REF, _REF_SUFFIX = "\0is ref", "\0of ref"


def match_alleles(
    table: RawTable, oligos: pl.DataFrame, keys: list[str], allele: str | None, ref_label: str | None
) -> pl.DataFrame:
    """Return one row for each alt oligo, and for each reference oligo without one.

    Parameters
    ----------
    table
        The input, for messages.
    oligos, keys
        One row for each oligo, with `ID` and `ELEMENT`, and the columns that distinguish them.
    allele
        The column of allele labels. If None, they are in `LABEL` or else in the IDs.
    ref_label
        The label of the reference allele, if the user gave it.

    Returns
    -------
    polars.DataFrame
        `ID`, the `ELEMENT` of each allele as `REF` and `ALT`, and the passthrough columns.
    """
    oligos = _add_labels(oligos, allele)
    oligos = oligos.with_columns(_is_reference(table, oligos, allele, ref_label).alias(_IS_REF))
    contexts = [name for name in find_context_columns(keys) if name != allele]
    details = [name for name in keys if name not in (ID, LABEL, allele, *contexts)]
    refs, alts = oligos.filter(_IS_REF), oligos.filter(~pl.col(_IS_REF))
    if refs.select(ID, *contexts).is_duplicated().any() and (
        alt_base := LocusColumns.from_names(details).alt
    ):
        contexts.append(alt_base)  # The reference is listed once for each alt.
    join_keys = [ID, *contexts]
    is_first = pl.struct(join_keys).is_first_distinct()
    table.require(refs.with_columns(variant=ID), is_first, "variant", "has a second reference allele here")

    pairs = alts.join(refs, on=join_keys, how="full", coalesce=True, nulls_equal=True, suffix=_REF_SUFFIX)
    first_line = pl.min_horizontal(LINE, LINE + _REF_SUFFIX)
    pairs = pairs.sort(first_line.min().over(ID), first_line, ELEMENT)
    if allele and oligos[LABEL].n_unique() <= 2:
        oligos = oligos.drop(allele)  # It would hold only `ref` and `alt`.
    return pairs.select(
        make_unique_ids(pairs, [*contexts, LABEL, *details]),
        pl.col(ELEMENT + _REF_SUFFIX).alias(REF),
        pl.col(ELEMENT).alias(ALT),
        *(
            column
            for name in oligos.columns
            if not is_internal(name)
            for column in _merge_passthrough(pairs, name)
        ),
    )


def _add_labels(oligos: pl.DataFrame, allele: str | None) -> pl.DataFrame:
    if allele or LABEL in oligos.columns:
        return oligos.with_columns(get_text(allele or LABEL).alias(LABEL))
    # The greedy prefix selects the last label in an ID: `WT_rs1_alt` is an allele of `WT_rs1`.
    identifier = pl.col(ID).str.replace(r"(?i)non[-_]ref", "nonref")
    groups = identifier.str.extract_groups(f"^(.*){ALLELE_IN_ID}(.*)$").struct
    prefix, separator, label, _, suffix = (groups.field(str(number)) for number in range(1, 6))
    stem = (
        pl.when((prefix != "") & (suffix != "")).then(prefix + separator + suffix).otherwise(prefix + suffix)
    )
    return oligos.with_columns(stem.fill_null(pl.col(ID)).alias(ID), label.alias(LABEL))


def _is_reference(
    table: RawTable, oligos: pl.DataFrame, allele: str | None, ref_label: str | None
) -> pl.Expr:
    label = pl.col(LABEL).str.to_lowercase().fill_null("")
    normalized = label.str.replace_all(r"[\W_]", "")
    labels = oligos[LABEL].drop_nulls().unique(maintain_order=True)
    ref_base = LocusColumns.from_names(c for c in oligos.columns if c != allele and not is_internal(c)).ref
    if ref_label:
        is_ref, is_alt = label == ref_label.lower(), label != ""
    elif set(labels.str.to_uppercase()) == {"R", "A"}:
        is_ref, is_alt = label == "r", label == "a"
    else:
        is_ref = normalized.str.contains(REF_LABEL) | label.eq_missing(get_text(ref_base).str.to_lowercase())
        is_alt = normalized.str.contains(ALT_LABEL) | label.str.contains("^([acgt]+|-|del|ins)$")
    if not oligos.select(is_ref.any()).item():
        raise InvalidInputError(
            f"No allele is labelled as the reference. The labels are: {format_list(labels, 12)}. "
            "Name the reference label with the option `ref_label`."
        )
    is_valid = is_ref | is_alt | pl.col(ID).is_unique()  # A control with one row needs no label.
    problem = "is neither ref nor alt. With the option `ref_label`, every other label is an alt"
    table.require(oligos.with_columns(ID=ID), is_valid, allele or "ID", problem)
    return is_ref


def _merge_passthrough(pairs: pl.DataFrame, name: str) -> list[pl.Expr]:
    """Return one column if both alleles agree on `name`, and otherwise one for each allele."""
    if name + _REF_SUFFIX not in pairs.columns:
        return [pl.col(name)]
    ref, alt = pl.col(name + _REF_SUFFIX), pl.col(name)
    if not pairs.select((ref != alt).any()).item() or {f"{name}_ref", f"{name}_alt"} & {*pairs.columns}:
        return [pl.coalesce(alt, ref)]
    return [ref.alias(f"{name}_ref"), alt.alias(f"{name}_alt")]
