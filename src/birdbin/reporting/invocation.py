"""The command, Python call and REST request that reproduce a result, with users' text quoted for each."""

import json
import shlex
from dataclasses import dataclass
from typing import Self

from birdbin.analyses.registry import ANALYSES
from birdbin.results.summary import InputSummary, SerializedOptions, Summary


@dataclass(frozen=True)
class Invocation:
    """An analysis, the names of its count files, and the options that differ from their defaults."""

    analysis_name: str
    file_names: list[str]
    options: SerializedOptions

    @classmethod
    def from_summary(cls, summary: Summary) -> Self:
        """Return the invocation that produced `summary`."""
        analysis = ANALYSES[summary["job"]]
        fields = analysis.options.model_fields
        options = {
            name: value
            for name, value in summary["options"].items()
            if name in fields and value not in (None, fields[name].get_default(call_default_factory=True))
        }
        file_names = _list_files(summary["inputs"]) if analysis.file_counts.start else []
        return cls(analysis.name, file_names, options)

    def format_snippets(self) -> dict[str, str]:
        """Return the shell command and the Python code, by title."""
        return {"Command line": self.format_command(), "Python": self.format_python()}

    def format_command(self) -> str:
        """Return the shell command."""
        arguments = [f"./{name}" if name.startswith("-") else name for name in self.file_names]
        for name, value in self.options.items():
            flag = name.replace("_", "-")
            if isinstance(value, bool):
                arguments.append(f"--{flag}" if value else f"--no-{flag}")
            else:
                arguments += [f"--{flag}", format_option_value(value)]
        return shlex.join(
            ["birdbin", self.analysis_name, *arguments, "-o", "result.tsv", "--report", "report.html"]
        )

    def format_python(self) -> str:
        """Return the Python code."""
        arguments = [
            *map(repr, self.file_names),
            *(f"{name}={value!r}" for name, value in self.options.items()),
        ]
        function = self.analysis_name.replace("-", "_")
        if not type(ANALYSES[self.analysis_name]).__module__.startswith("birdbin."):  # has no function
            function, arguments = "run_analysis", [repr(self.analysis_name), *arguments]
        return f"import birdbin\nresult = birdbin.{function}({', '.join(arguments)})"

    def format_curl(self, base_url: str, needs_key: bool) -> str:
        """Return the curl command for the server at `base_url`, which ends in a slash."""
        file_options = ANALYSES[self.analysis_name].options.list_file_options()
        arguments = [*_format_upload("counts", name) for name in self.file_names]
        for name, value in self.options.items():
            if name in file_options:
                arguments += _format_upload(name, value)
            else:  # unlike -F, --form-string does not interpret a leading @ or < as a file to read
                arguments += ["--form-string", f"{name}={format_option_value(value)}"]
        header = ' -H "Authorization: Bearer $KEY"' if needs_key else ""
        url = f"{base_url}api/v1/jobs/{self.analysis_name}"
        return f"curl{header} {shlex.join([*(arguments or ['-X', 'POST']), url])}"


def format_option_value(value: object) -> str:
    """Return an option's `value` as it is typed on the command line or in a form."""
    if isinstance(value, list):
        return ",".join(map(format_option_value, value))
    if isinstance(value, bool | dict):
        return json.dumps(value, separators=(",", ":"))
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return "" if value is None else str(value)


def _list_files(inputs: list[InputSummary]) -> list[str]:
    """Return a path for each file of `inputs`. Files of one name are put in numbered directories."""
    # Each sheet of a workbook is an input, but the sample sheet selects them all from one argument.
    names = [name for name, _ in dict.fromkeys((source["name"], source["sha256"]) for source in inputs)]
    return [f"{index}/{name}" if names.count(name) > 1 else name for index, name in enumerate(names, 1)]


def _format_upload(field: str, file_name: str) -> list[str]:
    escaped_name = file_name.replace("\\", "\\\\").replace('"', '\\"')
    return ["-F", f'{field}=@"{escaped_name}"']
