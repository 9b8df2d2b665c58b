"""YAML read as people mean it: `007`, `no` and `1:35` stay as typed, and every key keeps its line."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from quadrat.base.errors import QuadratError

Place = tuple[str | int, ...]
MOST_BYTES = 10_000_000
"""Room for thousands of analyses. A larger file is a table that was named by mistake."""
MOST_VALUES, DEEPEST = 1_000_000, 20
"""Far beyond any config. YAML's aliases can make a small file endless."""
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,18}")  # As many digits as 64 bits hold.
_CURLY = re.compile("[\u201c\u201d\u201e\u2018](.*)[\u201c\u201d\u2019]", re.DOTALL)
_ADVICE = {
    "cannot start any token": "Indent with spaces, not tabs, and put quotes round a value that starts with ` @ or %.",
    "escape": "Write paths with /, or put them in single quotes.",
    "quoted scalar": "Close the quotation mark.",
    "mapping values": "Check the indentation here and the colon on the line before; quote a value that holds ': '.",
    "could not find expected ':'": "Write `key: value`, with a space after the colon.",
    "flow": "Close the bracket, and put quotes round a value that holds [ ] { } or a comma.",
}


@dataclass(frozen=True)
class Document:
    """The content of a config file."""

    path: Path
    content: Any
    lines: dict[Place, int]

    def where(self, place: Place) -> str:
        """The file and the line of the nearest key to `place`."""
        while place and place not in self.lines:
            place = place[:-1]
        return f"{self.path}, line {self.lines[place]}" if place else str(self.path)


def _scalar(node: yaml.ScalarNode) -> str | int | None:
    text: str = node.value
    if node.style:
        return text
    if text in ("", "~", "null"):
        return None
    if curly := _CURLY.fullmatch(text):
        return curly[1]
    return int(text) if _WHOLE.fullmatch(text) else text


class _Builder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.lines: dict[Place, int] = {}
        self.values = 0

    def build(self, node: yaml.Node, place: Place) -> Any:
        self.values += 1
        if self.values > MOST_VALUES or len(place) > DEEPEST:
            raise QuadratError(f"{self.path} is nested too deeply, or holds over {MOST_VALUES:,} values.")
        if isinstance(node, yaml.ScalarNode):
            return _scalar(node)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*place, number)) for number, item in enumerate(node.value)]
        return self._mapping(node, place)

    def _mapping(self, node: yaml.Node, place: Place) -> dict[str, Any]:
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value in node.value:
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                raise QuadratError(f"{self.path}, line {line}: a key must be a word. Put quotes round it.")
            if key.value == "<<":
                merged = self.build(value, (*place, "<<"))
                for part in merged if isinstance(merged, list) else [merged]:
                    if not isinstance(part, dict):
                        raise QuadratError(f"{self.path}, line {line}: `<<` must refer to a section, as in `<<: *a`.")
                    inherited = part | inherited
                continue
            here = (*place, key.value)
            if key.value in own:
                raise QuadratError(
                    f"{self.path}, line {line}: '{key.value}' is already given on line {self.lines[here]}. "
                    "Keep one of the two, or join them."
                )
            self.lines[here] = line
            own[key.value] = self.build(value, here)
        return inherited | own


def read_document(path: Path) -> Document:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise QuadratError(f"{path} is too large to be a config. For a table, start with `quadrat init {path}`.")
        root = yaml.compose(path.read_bytes(), Loader=yaml.BaseLoader)
    except OSError as error:
        raise QuadratError(
            f"Cannot read the config {path}: {error.strerror}. Name the file, or write one with "
            "`quadrat init SURVEY [SITES]` or `quadrat init --example`."
        ) from None
    except yaml.MarkedYAMLError as error:
        cause = ", ".join(filter(None, [error.context, error.problem]))
        unclosed = "quoted" in cause or "flow" in cause or "simple key" in cause
        mark = (error.context_mark if unclosed else None) or error.problem_mark
        advice = next((advice for sign, advice in _ADVICE.items() if sign in cause), None)
        advice = advice or "Check the indentation, and the quotation marks here and above."
        raise QuadratError(f"{path}, line {mark.line + 1 if mark else 1}: not valid YAML ({cause}). {advice}") from None
    except (yaml.YAMLError, RecursionError):
        raise QuadratError(f"{path} is not a YAML file in UTF-8. Save it as plain text, encoded as UTF-8.") from None
    builder = _Builder(path)
    return Document(path, root and builder.build(root, ()), builder.lines)
