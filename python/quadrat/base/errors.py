"""The error that users see, and help in wording it."""

from collections.abc import Iterable
from difflib import get_close_matches


class QuadratError(ValueError):
    """A mistake in the input. The message names the place, the cause and the remedy."""


def listing(names: Iterable[object], most: int = 5) -> str:
    """Quote the first few names, and count the rest."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest


def suggestion(name: object, known: Iterable[object]) -> str:
    """A sentence that offers the known name nearest to `name`, or else lists the choices."""
    by_case = {str(choice).casefold(): choice for choice in known}
    if nearest := get_close_matches(str(name).casefold(), by_case, n=1):
        return f"Did you mean '{by_case[nearest[0]]}'?"
    return f"Choose from {listing(by_case.values(), 12)}." if by_case else "There are none to choose from."
