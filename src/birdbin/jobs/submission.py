"""A job request (an analysis, its options and its uploads), its validation, and the choice of its queue."""

import hashlib
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any, BinaryIO

from birdbin.analyses.definition import Analysis
from birdbin.analyses.registry import ANALYSES
from birdbin.errors import FieldError
from birdbin.jobs.files import open_durably
from birdbin.jobs.records import sanitize_line
from birdbin.jobs.settings import MEGABYTE
from birdbin.models.registry import ALL_METHODS
from birdbin.options.base import Options
from birdbin.results.summary import SerializedOptions
from birdbin.stan.toolchain import require_stan

MAX_NAME_LENGTH = 200
MAX_QUICK_UPLOAD_BYTES = 5 * MEGABYTE
QUICK_QUEUE, LONG_QUEUE = "quick", "long"
QUEUES = (QUICK_QUEUE, LONG_QUEUE)
"""The stored queue names. Each worker reserves a process for quick jobs, so none waits behind a long job."""


@dataclass(frozen=True)
class Upload:
    """An uploaded file. `field` is ``counts``, or the name of a file option."""

    field: str
    original_name: str
    stream: BinaryIO

    @property
    def name(self) -> str:
        """The base name, without the characters that are special in a file system or a glob."""
        name = re.sub(r'[<>:"|?*\[\]]', "_", sanitize_line(PureWindowsPath(self.original_name).name))
        return name.encode()[-MAX_NAME_LENGTH:].decode(errors="ignore").lstrip(". ") or self.field

    def save(self, path: Path) -> str:
        """Copy the stream to `path`, and return its SHA-256 checksum."""
        digest = hashlib.sha256()
        with open_durably(path) as file:
            while block := self.stream.read(2**20):
                file.write(block)
                digest.update(block)
        return digest.hexdigest()


@dataclass(frozen=True)
class Submission:
    """A request to run the analysis `kind`, before validation."""

    kind: str
    options: SerializedOptions = field(default_factory=dict)
    uploads: Sequence[Upload] = ()
    name: str | None = None
    idempotency_key: str | None = None

    @property
    def count_files(self) -> list[Upload]:
        """The uploads of the ``counts`` field."""
        return [upload for upload in self.uploads if upload.field == "counts"]

    @property
    def title(self) -> str:
        """The job's display name: `name`, or else the names of the count files, or else `kind`."""
        file_names = ", ".join(upload.name for upload in self.count_files)[:MAX_NAME_LENGTH]
        return validate_name(self.name or file_names or self.kind)

    def check_file_count(self) -> None:
        """Raise `FieldError` unless the analysis accepts this number of count files."""
        accepted_counts, file_count = ANALYSES[self.kind].file_counts, len(self.count_files)
        if file_count < accepted_counts.start:
            raise FieldError(("counts", "Upload a file of counts in this field."))
        if file_count not in accepted_counts:
            message = f"{self.kind} takes at most {accepted_counts[-1]} here, and got {file_count} files."
            raise FieldError(("counts", message))


def choose_queue(analysis: Analysis[Any, Any], options: Options, upload_bytes: int) -> str:
    """Return the long queue for a large upload, a long-running analysis or Stan, else the quick one."""
    is_long = upload_bytes > MAX_QUICK_UPLOAD_BYTES or analysis.is_long_running or _uses_stan(options)
    return LONG_QUEUE if is_long else QUICK_QUEUE


def check_toolchain(options: Options) -> None:
    """Raise if `options` select a method that requires Stan, and Stan is not installed."""
    if _uses_stan(options):
        require_stan()


def _uses_stan(options: Options) -> bool:
    selected = (getattr(options, "method", None), *getattr(options, "methods", ()))
    return any(method.requires_stan for name, method in ALL_METHODS.items() if name in selected)


def validate_name(name: object) -> str:
    """Return the sanitized name of a job or lab, or raise `FieldError` for an invalid type or length."""
    if not isinstance(name, str) or not 0 < len(sanitize_line(name)) <= MAX_NAME_LENGTH:
        raise FieldError(("name", f"Expected a string of 1 to {MAX_NAME_LENGTH} characters."))
    return sanitize_line(name)


def parse_options[Model: Options](
    model: type[Model], values: SerializedOptions, files: Iterable[tuple[str, Path]]
) -> Model:
    """Validate the options of a request.

    Parameters
    ----------
    model
        The options model of the analysis.
    values
        The submitted values. A file option is rejected here, so user text is never read as a server path.
    files
        The form field and the stored path of each upload. Those of ``counts`` are ignored.
    """
    file_options = model.list_file_options()
    if names_sent_as_text := [name for name in file_options if name in values]:
        raise FieldError((names_sent_as_text[0], "Upload the file itself, not its name."))
    paths: dict[str, Path] = {}
    for name, path in files:
        if name == "counts":
            continue
        if name not in file_options:
            raise FieldError((name, "This field does not take a file."))
        if name in paths:
            raise FieldError((name, "Upload only one file in this field."))
        paths[name] = path
    return model.parse(values | paths)
