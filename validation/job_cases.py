"""A small job of every registered analysis that reads counts, for the checks of the service."""

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import birdbin
from birdbin.analyses.registry import ANALYSES


@dataclass
class JobCase:
    """A job of the analysis `kind`."""

    kind: str
    options: dict
    counts_path: Path | None = None

    @cached_property
    def expected(self):
        """The table that the library returns for this job."""
        return ANALYSES[self.kind].run(list(filter(None, [self.counts_path])), self.options).table

    def build_request(self):
        """Return the arguments with which httpx submits this job."""
        files = self.counts_path and {"counts": (self.counts_path.name, self.counts_path.read_bytes())}
        return {"url": f"/api/v1/jobs/{self.kind}", "data": self.options, "files": files}


def build_upload_cases(directory, seed=0):
    """Return each analysis's first warm-up run, or else its example, with its input in `directory`."""
    cases = []
    for kind, analysis in ANALYSES.items():
        if not analysis.upload_label:
            continue
        example = analysis.get_example()
        if run := next(iter(analysis.list_warm_up_runs(all_methods=True)), example and example.run):
            path = directory / f"{kind}-{seed}.tsv"
            birdbin.simulate(**run.simulation | {"seed": seed}).table.write_csv(path, separator="\t")
            cases.append(JobCase(kind, run.options, path))
        else:
            print(f"Not covered: {kind} has neither a warm-up run nor an example.", file=sys.stderr)
    return cases
