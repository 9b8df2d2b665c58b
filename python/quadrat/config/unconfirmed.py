"""A key that ends in `?` is a guess of `quadrat init`, and nothing runs until its user has taken the mark away.

The mark is part of the key, and not of a comment, so that it survives any program that loads and saves the YAML.
"""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from typing import Any

from quadrat.config.document import Document, Place

MARK = "?"
HOW_TO_CONFIRM = f"Read the question above the line, change the value if need be, and delete the {MARK} after the key."


def _entries(content: Any) -> list[tuple[str, Any]]:
    return list(content.items()) if isinstance(content, dict) else []


def _marked(content: Any) -> Iterator[tuple[Place, dict[str, Any]]]:
    """Each marked setting's place, and its section. Deeper keys are the user's own names, such as `Grazed?`."""
    for name, analysis in _entries(dict(_entries(content)).get("analyses")):
        for title, section in _entries(analysis):
            for key, _ in _entries(section):
                if str(key).endswith(MARK):
                    yield ("analyses", name, title, key), section


def unconfirmed(document: Document) -> str | None:
    """The refusal that names each marked line, if there is one."""
    lines = [f"  {document.where(place)}: {place[-2]}.{place[-1]}" for place, _ in _marked(document.content)]
    opening = "These guesses could change the results, so nothing runs until each is confirmed:"
    return "\n".join([opening, *lines, HOW_TO_CONFIRM]) if lines else None


def as_guessed(document: Document) -> Document:
    """As it would be if every guess were confirmed as it stands."""
    content, lines = deepcopy(document.content), dict(document.lines)
    for place, section in _marked(content):
        key = str(place[-1])
        section.setdefault(plain := key.removesuffix(MARK), section.pop(key))
        if place in lines:
            lines.setdefault((*place[:-1], plain), lines[place])
    return replace(document, content=content, lines=lines)
