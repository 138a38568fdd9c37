"""The option that names elements without activity."""

from pydantic import Field

from birdbin.options.base import Names, Options


class NegativeControls(Options):
    """The elements against which activity is tested."""

    negative_controls: Names = Field(
        [],
        description="Elements without activity, such as scrambled sequences: IDs, globs or COLUMN=VALUE.",
    )
