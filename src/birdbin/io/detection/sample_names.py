"""Parsing of count column and sample names into material, allele, condition and replicate."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from birdbin.data.samples import Material

type Allele = Literal["ref", "alt"]

REF_WORDS = ("ref", "reference", "wt", "wildtype")
ALT_WORDS = ("alt", "alternative", "alternate", "mut", "mutant", "nonref", "nonreference")
COUNT_QUANTITIES = ("reads", "sum", "scaled")  # in order of preference
_GENOMIC_WORDS = ("gdna", "genomic", "wgs")

# A tier applies only to names without a word of an earlier tier: in `WT_RNA1_alt`, WT is the cell line.
_MATERIAL_TIERS: list[dict[Material, Sequence[str]]] = [
    {"DNA": ("dna", "dnaseq", "pdna", *_GENOMIC_WORDS), "RNA": ("rna", "rnaseq", "cdna", "mrna")},
    {"DNA": ("plasmid", "plasmids", "input"), "RNA": ("output",)},
]
_ALLELE_TIERS: list[dict[Allele, Sequence[str]]] = [
    {"ref": ("ref",), "alt": ("alt",)},
    {"ref": REF_WORDS, "alt": ALT_WORDS},
    {"ref": ("paternal", "pat"), "alt": ("maternal", "mat")},
]
_MATERIAL_WORDS = {word for tier in _MATERIAL_TIERS for words in tier.values() for word in words}
_PARENTS = {word for words in _ALLELE_TIERS[-1].values() for word in words}
_STOP_WORDS = {"count", "counts", "cnt", "reads", "read", "raw", "allele", "depth", "ad", "n", "num"}
_REPLICATES = {"rep", "replicate", "r", "bio", "biorep", "tech", "techrep", "br", "tr", "lane", "batch"}
_INDIVIDUALS = {"sample", "donor", "patient", "subject", "individual", "mouse", "cell"}
_SERIES = {"day", "week", "hour", "time", "t", "tp", "dose", "passage"}
SERIES_WORDS = {*_SERIES, "d", "h"}  # The number in `day7` or `D7` is a time point, not a replicate.
_BARCODES = {"bc", "bcs", "barcode", "barcodes", "tags"}
_SUMS = {"total", "sum", "pooled", "all", "combined", "merged"}
_SCALED = {"norm", "normalized", "normalised", "scaled", "cpm", "tpm", "rpm", "mean", "avg", "median"}
_STATISTICS = {
    *("log", "ratio", "fc", "lfc", "frac", "fraction", "freq", "frequency", "af", "prop", "percent", "pct"),
    *("pval", "pvalue", "padj", "fdr", "se", "sd", "score", "bias", "skew", "activity", "expected"),
    *("mapq", "baseq", "qual"),
    *("true", "truth", "length", "len", "gc", "conc", "concentration", "quality", "sequence", "id"),
}
_QUANTITIES = {"statistic": _STATISTICS, "barcodes": _BARCODES, "scaled": _SCALED, "sum": _SUMS}
_KEYWORDS = {*_MATERIAL_WORDS, *REF_WORDS, *ALT_WORDS, *_PARENTS, *_STOP_WORDS, *_REPLICATES, *_BARCODES}
_KEYWORD = re.compile("|".join(sorted(_KEYWORDS | _SUMS | _SCALED, key=len, reverse=True)), re.IGNORECASE)
_LETTERS_OR_DIGITS = re.compile(r"(?i:non[-_. ]ref(?:erence)?|wild[-_. ]type|^c[-_. ]dna)|[^\W\d_]+|\d+")
_CAMEL_CASE_PART = re.compile(r".+?(?:(?<=[a-z])(?=[A-Z])(?!(?<=[cmgp])[DR]NA)|$)")


@dataclass(frozen=True)
class _Token:
    text: str  # normalized
    start: int
    end: int


@dataclass(frozen=True)
class CountName:
    """The parsed name of a count column or sample.

    Attributes
    ----------
    material, allele
        None if the name has no keyword for it, or contradictory ones.
    is_parental
        Whether the allele is named by its parent. The maternal allele is ``alt``.
    is_genomic
        Whether the material is genomic DNA.
    quantity
        ``reads``, ``sum``, ``scaled``, ``barcodes`` or ``statistic``.
    sample
        The name without its allele and stop words.
    """

    material: Material | None
    allele: Allele | None
    is_parental: bool
    is_genomic: bool
    quantity: str
    sample: str


def normalize_name(name: str) -> str:
    """Return `name` case-folded and without punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def get_natural_key(name: str) -> list[str]:
    """Return the tokens of `name` as a sort key that puts ``rna2`` before ``rna10``."""
    return [token.text.zfill(20) if token.text.isdigit() else token.text for token in _tokenize(name)]


@lru_cache(maxsize=50_000)
def parse_count_name(name: str) -> CountName:
    """Parse the keywords of `name`, which may be in any order and joined in any way."""
    tokens = _tokenize(name)
    words = {token.text for token in tokens}
    material, _ = _classify_words(words, _MATERIAL_TIERS)
    allele, allele_words = _classify_words(words, _ALLELE_TIERS)
    return CountName(
        material=material,
        allele=allele,
        is_parental=bool(allele_words & _PARENTS),
        is_genomic=bool(words & {*_GENOMIC_WORDS}),
        quantity=next((quantity for quantity, keywords in _QUANTITIES.items() if words & keywords), "reads"),
        sample=_remove_tokens(name, [token for token in tokens if token.text in allele_words | _STOP_WORDS]),
    )


def is_count_name(column: str) -> bool:
    """Return whether the name alone shows that `column` holds counts."""
    name, words = parse_count_name(column), {token.text for token in _tokenize(column)}
    names_sample = name.material and (name.allele or any(map(str.isdigit, words)))
    names_reads = (name.material or name.allele) and words & {"count", "counts", "reads"}
    return name.quantity == "reads" and bool(names_sample or names_reads) and not words & {"seq", "allele"}


def select_raw_counts(columns: Sequence[str]) -> list[str]:
    """Return the raw count `columns`, else the sums, else scaled counts, whose cells will be rejected."""
    tiers = (
        [c for c in columns if parse_count_name(c).quantity == quantity] for quantity in COUNT_QUANTITIES
    )
    return next(filter(None, tiers), [])


def split_sample_name(sample: str) -> tuple[str, str | None]:
    """Return the group and replicate of `sample`: ``K562_CTRL`` and ``1`` for ``K562_CTRL_RNA1``."""
    sample = re.sub(r"_S\d+_L\d{3}.*", "", sample)  # Illumina's sample and lane suffix
    tokens = _tokenize(sample)
    materials = [token for token in tokens if token.text in _MATERIAL_WORDS]
    prefixes, prefixed, bare = [], [], []  # `rep`, the `2` of `rep2`, and a lone `2` or `B`
    for previous, token in zip([_Token("", -1, -1), *tokens], tokens, strict=False):
        is_number = token.text.isdigit()
        if previous.text in _REPLICATES and (is_number or len(token.text) == 1):
            prefixes.append(previous)
            prefixed.append(token)
        elif is_number or (len(token.text) == 1 and not re.search(r"\d", sample[token.end :])):
            starts_word = previous in materials or previous.end < token.start
            ends_word = not sample[token.end : token.end + 1].isalnum()
            if starts_word and ends_word and previous.text not in _INDIVIDUALS | _SERIES:
                bare.append(token)
    labels = prefixed or ([token for token in bare if token.text.isdigit()] or bare)[-1:]
    replicate = "_".join(sample[token.start : token.end] for token in labels)
    return _remove_tokens(sample, materials + prefixes + labels), replicate or None


def _classify_words[Class](
    words: set[str], tiers: list[dict[Class, Sequence[str]]]
) -> tuple[Class | None, set[str]]:
    """Return the class in the first tier that has any of `words`, and those words; None if they conflict."""
    for tier in tiers:
        if matches := {label: hits for label, keywords in tier.items() if (hits := words & {*keywords})}:
            return matches.popitem() if len(matches) == 1 else (None, set())
    return None, set()


def _tokenize(name: str) -> list[_Token]:
    """Split at punctuation and digits, and within ``refCount`` or ``DNAREF``, but not ``alternation``."""
    tokens = []
    for run in _LETTERS_OR_DIGITS.finditer(name[:200]):
        for part in _split_keywords(name, *run.span()) or _CAMEL_CASE_PART.finditer(name, *run.span()):
            matches = _split_keywords(name, *part.span()) or [part]
            tokens += [_Token(normalize_name(match.group()), *match.span()) for match in matches]
    return tokens


def _split_keywords(name: str, start: int, end: int) -> list[re.Match[str]]:
    """Return the keywords in ``name[start:end]``, if they cover all of it."""
    matches = list(_KEYWORD.finditer(name, start, end))
    return matches if sum(len(match.group()) for match in matches) == end - start else []


def _remove_tokens(name: str, tokens: Iterable[_Token]) -> str:
    for token in sorted(set(tokens), key=lambda token: -token.start):
        before, after = name[: token.start], name[token.end :]
        name = before + (after if before[-1:].isalnum() else after.lstrip("_.-: "))
    return re.sub(r"\(\s*\)|\[\s*\]", "", name).strip("_.-:# ")
