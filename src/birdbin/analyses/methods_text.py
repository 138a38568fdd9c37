"""Sentences that the methods paragraphs of several analyses share."""

from birdbin.models.registry import ALL_METHODS


def describe_method_choice(name: str) -> str:
    """Return the sentence that names and describes the method `name`."""
    return f"The method was “{name}”: {ALL_METHODS[name].description}"


def describe_call_counts(*, tested: int, up: int, down: int, plural_noun: str, rule: str) -> str:
    """Return the sentence that counts the tests, and the calls made by `rule`."""
    return (
        f"Of {tested:,} {plural_noun} tested, {up + down:,} were called at {rule} "
        f"({up:,} up and {down:,} down)."
    )
