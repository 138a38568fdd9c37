"""How a column of a result is presented."""

from typing import NamedTuple


class Column(NamedTuple):
    """The heading of a column, and one or two sentences that explain its values."""

    heading: str
    description: str
