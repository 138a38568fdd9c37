"""The details of one element in one condition."""

from typing import TypedDict

from birdbin.analyses.activity.summary import ActivitySummary
from birdbin.results.result import Result


class ElementDetail(TypedDict):
    """A row of the result, and the element's reads in each sample, by heading."""

    row: dict[str, object]
    noun: str
    name: str
    counts: list[dict[str, str | int | None]]


def get_element_detail(result: Result[ActivitySummary], row_index: int) -> ElementDetail:
    """Return the details of the row `row_index`. The main table repeats the elements for each condition."""
    row, summary = result.table.row(row_index, named=True), result.summary
    element_index = row_index % summary["tests"][0]["counts"]["rows"]
    _, *reads = result.lazy_tables["replicates"].lazy().slice(element_index, 1).collect().row(0)
    counts = [
        {"Sample": sample["name"], "Library": sample["material"], "Reads": count}
        for sample, count in zip(summary["samples"], reads, strict=True)
        if summary["design"] or sample["condition"] in (None, row["condition"])
    ]
    return ElementDetail(row=row, noun="Element", name=row["element"], counts=counts)
