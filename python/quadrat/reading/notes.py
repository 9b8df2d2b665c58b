"""The two answers to anything that a file leaves open: a note of the obvious reading, or a question."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.reading.names import find

Answers = dict[str, dict[str, Any]]
_MOST_EXPLAINED = 3
_PLAIN = re.compile(r"(?!(?:y|n|yes|no|on|off|true|false|null)$)(?:[^\W\d]|/|\.\./)[\w./-]*", re.IGNORECASE)


def as_yaml(value: Any) -> str:
    """A value as one line of a config."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{as_yaml(key)}: {as_yaml(entry)}" for key, entry in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(as_yaml, value)) + "]"
    return value if isinstance(value, str) and _PLAIN.fullmatch(value) else json.dumps(value, ensure_ascii=False)


def as_choices(answers: Answers) -> str:
    return ", or ".join(
        " and ".join(f"`{key}: {as_yaml(value)}`" for key, value in settings.items()) + f" {meaning}"
        for meaning, settings in answers.items()
    )


class Question(QuadratError):
    """Something that only the user can settle.

    `answers` maps what each answer means to its settings. The likeliest is first, and `quadrat init` proposes it.
    """

    def __init__(self, cause: str, section: str, answers: Answers) -> None:
        self.cause, self.section, self.answers = cause, section, answers
        super().__init__(f"{cause} Under `{section}`, add {as_choices(answers)}.")

    def __reduce__(self) -> tuple[Any, ...]:
        return Question, (self.cause, self.section, self.answers)


def chosen_sheet(source: str, known: Sequence[str], sheet: str | None, section: str, noun: str) -> str:
    """The one of a file's tables that `sheet` names."""
    if sheet is None and len(known) > 1:
        answers = {f"for {noun} {number}": {"sheet": name} for number, name in enumerate(known[:12], 1)}
        raise Question(f"{source} has {counted(len(known), noun)}: {listing(known)}.", section, answers)
    if not known:
        raise QuadratError(f"{source} is empty.")
    if (position := 0 if sheet is None else find(sheet, known)) is None:
        raise QuadratError(f"{source} has no {noun} '{sheet}'. {suggestion(sheet, known)}")
    return known[position]


@dataclass(frozen=True)
class Note:
    source: str
    action: str
    """`interpreted`, `merged` or `left out`."""
    text: str
    items: list[str]
    caution: bool
    reason: str = ""
    """Whole sentences that follow the note."""

    @property
    def sentence(self) -> str:
        return f"{self.source}: {self.text}{': ' + listing(self.items) if self.items else ''}. {self.reason}".rstrip()


@dataclass
class Notes:
    """Everything that was interpreted, merged or left out."""

    entries: list[Note] = field(default_factory=list)

    def add(
        self, source: str, action: str, text: str, items: Iterable[object] | None = None, caution: bool = False
    ) -> None:
        """Note one decision. When it is about `items` and there are none, there is nothing to note."""
        named = [] if items is None else [str(item) for item in items]
        if items is None or named:
            self.entries.append(Note(source, action, text, named, caution))

    def withhold(self, source: str, doubts: Mapping[str, QuadratError]) -> None:
        """A questionnaire can have dozens of such columns, which would bury every other caution."""
        for name, doubt in list(doubts.items())[:_MOST_EXPLAINED]:
            self.entries.append(Note(source, "left out", f"column '{name}' cannot be used yet", [], True, str(doubt)))
        text = "other columns that cannot be used yet, for a cause that is given once a setting names them"
        self.add(source, "left out", text, list(doubts)[_MOST_EXPLAINED:], caution=True)

    def table(self) -> pd.DataFrame:
        rows = [
            (note.source, note.action, item, f"{note.text}. {note.reason}" if note.reason else note.text)
            for note in self.entries
            for item in note.items or [""]
        ]
        return pd.DataFrame(rows, columns=["file", "action", "item", "note"])


def counted(number: int | np.integer, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('s') else 's'}"
