"""Formatting of numbers and lists for messages."""

from collections.abc import Iterable

MAX_NAME_LENGTH = 60


def format_list(names: Iterable[object], max_count: int = 40) -> str:
    """Join the first `max_count` of `names` with commas, and count the remainder."""
    texts = [str(name)[:MAX_NAME_LENGTH] for name in names]
    remainder = f" and {len(texts) - max_count:,} more" if len(texts) > max_count else ""
    return ", ".join(texts[:max_count]) + remainder


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural, such as ``1,200 sites``."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_large_number(number: float) -> str:
    """Return `number` with grouped digits or, from a million, three digits such as ``1.25 million``."""
    for scale, name in ((1e9, "billion"), (1e6, "million")):
        if number >= scale:
            return f"{float(f'{number / scale:.3g}'):,g} {name}"
    return f"{number:,.0f}"


def format_percent(fraction: float) -> str:
    """Return `fraction` as a percentage of up to four significant digits."""
    return f"{100 * fraction:.4g}%"
