"""The count files of a job, and the rows of the sample sheet that apply to each."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os.path import normpath
from pathlib import Path, PureWindowsPath

from birdbin.data.datasets import Source
from birdbin.data.samples import SampleOrigin
from birdbin.errors import InvalidInputError
from birdbin.formatting import format_list
from birdbin.io.files.opening import get_source_name, open_tables, wrap_input_errors
from birdbin.io.files.table import RawTable
from birdbin.io.sample_sheet import SampleSheet, SheetEntry, qualify_repeated_names, read_sample_sheet
from birdbin.options.columns import TableColumns

_SUFFIXES = (
    ".gz .bgz .bz2 .xz .zst .tsv .csv .txt .tab .xlsx .xls .parquet .vcf .bcf .bed .table .counts .count"
)


@dataclass(frozen=True)
class CountInput:
    """One table of counts: a file, a frame or a sheet of a workbook.

    Attributes
    ----------
    source, sheet
        The file or frame, and any workbook sheet that was named.
    label
        The name of `source`, numbered if an earlier source has the same, as in ``counts.tsv (2)``.
    sample_sheet, entries
        The job's sample sheet, and those of its rows that may describe this input.
    is_partial
        Whether the job has other inputs, so that this one need not hold a whole experiment.
    """

    source: Source
    sheet: str | None
    label: str
    sample_sheet: SampleSheet | None = None
    entries: tuple[SheetEntry, ...] = ()
    is_partial: bool = False

    @property
    def stem(self) -> str:
        """The sheet's name, or the file's without its suffixes: the name of a sample that has no other."""
        if self.entries and self.entries[0].sheet:
            return self.entries[0].sheet
        stem = self.label
        for suffix in _SUFFIXES.split():
            stem = stem.removesuffix(suffix) or stem
        return stem

    def open(self) -> list[RawTable]:
        """Open the tables of `source`, with the sample sheet as their companion."""
        tables = open_tables(self.source)
        for table in tables:
            table.unmatched_options = set() if self.is_partial else None
            if self.sample_sheet:
                table.companions["sample_sheet"] = self.sample_sheet.sha256
        return tables

    def get_origin(self, table: RawTable, name: str, replicate: str | None = None) -> SampleOrigin:
        """Return how a sample sheet refers to the sample `name` of `table`."""
        return SampleOrigin(name, self.label if self.is_partial else None, table.sheet, replicate)


def list_inputs(sources: Source | Sequence[Source], options: TableColumns) -> list[CountInput]:
    """Return the inputs in `sources`, with one for each workbook sheet that the sample sheet names.

    The sheet's ``file`` column only selects among `sources`. It is never opened as a path, since it may come
    from a user of the service.
    """
    sources = list(sources) if isinstance(sources, list | tuple) else [sources]
    if not sources:
        raise InvalidInputError("Give a file of counts, or a `sample_sheet` with a `file` column.")
    labels = label_sources(sources)
    if options.sample_sheet is None:
        return [
            CountInput(source, options.sheet, label, is_partial=len(sources) > 1)
            for source, label in zip(sources, labels, strict=True)
        ]
    sheet = _read_count_sheet(options.sample_sheet)
    directory = _get_directory(options.sample_sheet)
    paths = [_normalize_path(Path(s)) if isinstance(s, str | Path) else "" for s in sources]
    # A summary lists a workbook once for each of its sheets, and so does the command that repeats the job.
    distinct = [index for index, path in enumerate(paths) if not path or paths.index(path) == index]
    groups: dict[tuple[int, str | None], list[SheetEntry]] = {}
    for entry in sheet.entries:
        indices = [_find_source(entry, directory, paths, labels)] if entry.file else distinct
        for index in indices:
            groups.setdefault((index, entry.sheet or options.sheet), []).append(entry)
    used = {index for index, _ in groups}
    if unused := [labels[index] for index in distinct if index not in used]:
        raise InvalidInputError(f"No row of the sample sheet {sheet.name} names {format_list(unused)}.")
    return [
        CountInput(sources[index], name, labels[index], sheet, tuple(entries), len(groups) > 1)
        for (index, name), entries in sorted(groups.items(), key=lambda item: item[0][0])
    ]


def check_options_matched(tables: Sequence[RawTable]) -> None:
    """Require each option that names a column to match one in some of the job's `tables`."""
    for option, pattern in sorted(set.intersection(*(table.unmatched_options or set() for table in tables))):
        with wrap_input_errors(*(table.name for table in tables)):
            raise tables[0].build_option_error(option, pattern)


def label_sources(sources: Sequence[Source]) -> list[str]:
    """Return the name of each of `sources`. A name that repeats is numbered from its second use."""
    counts: Counter[str] = Counter()
    labels = []
    for name in map(get_source_name, sources):
        counts[name] += 1
        labels.append(name if counts[name] == 1 else f"{name} ({counts[name]})")
    return labels


def list_sheet_files(sample_sheet: Source | None) -> list[Path]:
    """Return the paths in the ``file`` column of `sample_sheet`. The service must never call this."""
    if sample_sheet is None:
        return []
    files = dict.fromkeys(entry.file for entry in read_sample_sheet(sample_sheet).entries if entry.file)
    if alignments := list(filter(_is_alignment_file, files)):
        raise InvalidInputError(
            f"The sample sheet names alignments: {format_list(alignments, 3)}. Give it to `birdbin "
            "count-alleles` first, and then give that command's output with the same `sample_sheet`."
        )
    return [_get_directory(sample_sheet) / file for file in files]


def _read_count_sheet(source: Source) -> SampleSheet:
    """Ignore files of alignments, so that the sheet of ``count_alleles`` also describes its output."""
    sheet = read_sample_sheet(source)
    entries = (
        replace(qualified, file=None) if _is_alignment_file(entry.file) else entry
        for entry, qualified in zip(sheet.entries, qualify_repeated_names(sheet.entries), strict=True)
    )
    return replace(sheet, entries=tuple(entries))


def _is_alignment_file(file: str | None) -> bool:
    return str(file).lower().endswith((".bam", ".cram", ".sam"))


def _normalize_path(path: Path) -> str:
    return normpath(path.absolute())


def _get_directory(sample_sheet: Source) -> Path:
    return Path(sample_sheet).expanduser().parent if isinstance(sample_sheet, str | Path) else Path()


def _find_source(entry: SheetEntry, directory: Path, paths: list[str], labels: list[str]) -> int:
    """Match by path, then by label, then by base name. Only text is compared, and no file is accessed."""
    file = str(entry.file)
    path = _normalize_path(directory / file)
    name = PureWindowsPath(file).name
    if path in paths:
        return paths.index(path)
    if file in labels:
        return labels.index(file)
    if name in labels and f"{name} (2)" not in labels:
        return labels.index(name)
    raise InvalidInputError(
        f"Row {entry.line} of the sample sheet has the file '{file[:200]}', which is not one of the count "
        f"files: {format_list(labels)}."
    )
