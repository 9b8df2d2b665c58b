"""What the report says about a stage, whatever its results. Each stage declares its own."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Chapter:
    label: str
    title: str
    guide: str
    """How to read the stage's results."""
    limit: str = ""
    """What they do not show."""
    topic: str = ""
    """Neighbouring chapters of one topic share a paragraph of the methods."""
    folded: tuple[str, ...] = ()
    """The tables that stay closed, and off the printed page, until the reader opens them."""
    draws_networks: bool = False
    unblocked: str = ""
    """The results that take the sites to be independent, although the analysis has blocks, a series or coordinates."""
