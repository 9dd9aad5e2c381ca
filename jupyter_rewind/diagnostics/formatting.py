"""Formatting of counts, lists, times and names."""

import itertools
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime

_MAX_LISTED_NAMES = 30
_MAX_TITLE_LENGTH = 80


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(items: Iterable[object], limit: int = _MAX_LISTED_NAMES) -> str:
    """Return the first `limit` distinct items, and the number of the others."""
    names = list(dict.fromkeys(map(str, items)))
    more = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def format_timestamp(timestamp: float) -> str:
    """Return a Unix time in ISO 8601, in UTC."""
    return datetime.fromtimestamp(timestamp, UTC).isoformat(timespec="seconds")


def get_first_line(text: str) -> str:
    """Return the first line of `text`, cut to the length of a title."""
    return next(iter(text.strip()[: _MAX_TITLE_LENGTH + 1].splitlines()), "")[:_MAX_TITLE_LENGTH]


def format_transition(old: str | None, new: str | None) -> str:
    """Return a change of a variable's summary, such as `DataFrame 9,412×12 → 10,000×13`."""
    if not old or not new or old == new:
        return old or new or ""
    kind, _, rest = new.partition(" ")
    return f"{old} → {rest if rest and old.startswith(kind + ' ') else new}"


def iter_numbered_names(stem: str, suffix: str = "") -> Iterator[str]:
    """Yield candidate names: `stem`, then `stem-2`, `stem-3` and so on, each with `suffix`."""
    return (f"{stem}{f'-{n}' if n > 1 else ''}{suffix}" for n in itertools.count(1))
