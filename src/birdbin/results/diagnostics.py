"""The outcome of one check of the user's data."""

from typing import Literal, TypedDict

type Level = Literal["problem", "note", "ok"]


class Diagnostic(TypedDict, closed=True):
    """One entry of a summary's ``findings``: its severity, a stable topic identifier, and a message."""

    level: Level
    topic: str
    text: str
