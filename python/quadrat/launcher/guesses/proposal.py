"""The settings that are proposed, and the question that each guess among them puts to the user."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

from quadrat.reading.notes import Question, as_choices


@dataclass
class Proposal:
    sections: dict[str, Any]
    questions: dict[tuple[str, str], str] = field(default_factory=dict)
    """By section and key."""

    def guess(self, section: str, key: str, value: Any, question: str) -> None:
        """With a value of None, it only asks."""
        self.sections.setdefault(section, {})[key] = value
        earlier = self.questions.get((section, key), "")
        self.questions[section, key] = earlier if question in earlier else f"{earlier} {question}".lstrip()

    def answered(self, question: Question, meaning: str) -> "Proposal":
        result = deepcopy(self)
        others = {other: own for other, own in question.answers.items() if other != meaning and "sheet" not in own}
        text = f"{question.cause} Keep this line {meaning}." + (f" Or write {as_choices(others)}." if others else "")
        for key, value in question.answers[meaning].items():
            before = self.sections.get(question.section, {}).get(key)
            result.guess(question.section, key, before | value if isinstance(before, dict) else value, text)
        return result


def as_term(name: str) -> str:
    """A column's name as a formula must spell it."""
    return name if name.replace(".", "_").isidentifier() and name[0] != "." else f"`{name}`"
