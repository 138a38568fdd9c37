"""Inference of conditions, replicate labels and DNA-RNA pairing from the names of samples."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from birdbin.data.samples import Sample
from birdbin.formatting import format_list
from birdbin.io.detection.allele_columns import ColumnPair
from birdbin.io.detection.sample_names import SERIES_WORDS, get_natural_key, normalize_name, split_sample_name
from birdbin.io.detection.schemas import SampleColumns
from birdbin.io.sample_sheet import SHEET_HINT, AmbiguousSamplesError, build_sheet_rows

UNNAMED_CONDITION = "unnamed"
_IGVF_COLUMN = re.compile(r"[dr]nacount\d+")
_LANE = re.compile(r"(?i)(_S\d+)?_L0\d\d(_\d+)?(?![^\W_])|[_. -]?(?<![a-z])lane[_. -]?\d+")
_NESTED_REPLICATE = re.compile(r"(?i)(.*(?<![a-z])(?:replicate|rep|r)[_. -]?\d+)[_.-](\d+)((?![^\W_]).*)")


def remove_lane(name: str) -> str:
    """Return `name` without a sequencing lane, such as ``_S1_L002`` or ``_lane2``."""
    return _LANE.sub("", name)


def check_nested_replicates(samples: Sequence[Sample]) -> None:
    """Refuse names such as ``rep1.2``, in which either number could be the replicate."""
    matches = [_NESTED_REPLICATE.fullmatch(sample.name) for sample in samples]
    nested = [match for match in matches if match]
    if len({match[2] for match in nested}) < 2:
        return
    proposed = []
    for sample, match in zip(samples, matches, strict=True):
        if match and sample.material:  # The second number is a lane.
            sample = replace(sample, replicate=split_sample_name(match[1])[1])
        elif match:
            sample = replace(sample, individual=match[1] + match[3], replicate=match[2])
        proposed.append(sample)
    raise AmbiguousSamplesError(
        f"The names {format_list((match[0] for match in nested), 4)} allow two groupings, by their first or "
        f"their second number. Give a `sample_sheet`: {SHEET_HINT}",
        build_sheet_rows(proposed),
    )


def group_site_samples(pairs: Sequence[ColumnPair]) -> dict[str, list[ColumnPair]]:
    """Return the replicates of each sample: names that differ in a number, or in a letter after ``rep``."""
    samples: dict[str, list[ColumnPair]] = {}
    for pair in pairs:
        group, label = split_sample_name(pair.sample)
        is_letter = (
            label and label.isalpha() and not re.search(rf"(?i)rep(licate)?[_. -]?{label}", pair.sample)
        )
        samples.setdefault(pair.sample if is_letter else group, []).append(pair)
    return samples


def infer_conditions(samples: list[SampleColumns]) -> list[SampleColumns]:
    """Fill in conditions and replicate labels. An unstated condition is the name without its replicate."""
    samples = [replace(s, replicate=s.replicate or split_sample_name(s.name)[1]) for s in samples]
    rna = [sample for sample in samples if sample.material == "RNA"]
    if any(sample.condition for sample in rna):
        return [
            replace(s, condition=s.condition or UNNAMED_CONDITION) if s.material == "RNA" else s
            for s in samples
        ]
    groups = {sample.name: split_sample_name(sample.stem or sample.name)[0] for sample in samples}
    stems = {name: re.sub(r"\d+$", "", group) for name, group in groups.items()}
    stem_counts = Counter(stems[sample.name] for sample in rna)
    are_distinct = len({groups[sample.name].casefold() for sample in rna}) == len(rna)
    is_series = any(SERIES_WORDS & {*get_natural_key(stem)[-1:]} for stem in stem_counts)
    if are_distinct and min(stem_counts.values()) > 1 and not is_series:  # ctrl1, ctrl2, drug1, drug2
        samples = [
            replace(s, replicate=groups[s.name].removeprefix(stems[s.name]) or s.replicate) for s in samples
        ]
        groups = stems
    spellings = {group.casefold(): group or UNNAMED_CONDITION for group in reversed(groups.values())}
    return [replace(sample, condition=spellings[groups[sample.name].casefold()]) for sample in samples]


def is_dna_of_condition(dna: SampleColumns, condition: str) -> bool:
    """Return whether `condition` has all words of that of `dna`: ``K562_DNA`` belongs to ``K562_CTRL``."""
    return set(get_natural_key(str(dna.condition))) <= set(get_natural_key(condition))


def is_implicitly_paired(dna: SampleColumns, rna: SampleColumns) -> bool:
    """Return whether the layout implies that `dna` and `rna` came from the same cells, as IGVF's do."""
    if dna.pairing_key:
        return dna.pairing_key == rna.pairing_key
    dna_name, rna_name = (normalize_name(sample.origin_columns[0]) for sample in (dna, rna))
    return bool(_IGVF_COLUMN.fullmatch(dna_name)) and dna_name[1:] == rna_name[1:]
