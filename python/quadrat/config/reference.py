"""Writes the manual's table of settings from the config's classes: `python -m quadrat.config.reference PAGE`."""

import json
import sys
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo

from quadrat.config.analysis import Analysis, Config
from quadrat.config.load import section_class
from quadrat.config.section import Section

MARK = "<!-- The rest of this page is written by `make docs`. -->"
_KINDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "`true`, `false`"}
_BOUNDS = {"minimum": "from", "exclusiveMinimum": "above", "maximum": "to", "exclusiveMaximum": "below"}


def _values(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(_values(member) for member in schema["anyOf"] if member.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{choice}`" for choice in schema.get("enum") or [schema["const"]])
    if schema["type"] == "array":
        return f"list: {_values(schema['items'])}"
    if schema["type"] == "object":
        return "mapping"
    # A bound as large as the seed's is the machine's, and tells a reader nothing.
    bounds = (f"{word} {schema[key]:,}" for key, word in _BOUNDS.items() if abs(schema.get(key, 1e12)) < 1e12)
    return " ".join([_KINDS[schema["type"]], *bounds])


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    return "" if value in (None, [], {}) else f"`{value if isinstance(value, str) else json.dumps(value)}`"


def _table(title: str, section: type[Section]) -> str:
    schemas = section.model_json_schema()["properties"]
    rows = [
        f"| `{key}` | {_values(schemas[key])} | {_default(field)} | {' '.join((field.description or '').split())} |"
        for key, field in sorted(section.model_fields.items(), key=lambda item: item[0] != "path")
        if section is Config or not section_class(field.annotation)
    ]
    header = ["| Key | Values | Default | Meaning |", "|---|---|---|---|"]
    return "\n\n".join([f"## {title}", section.__doc__ or "", "\n".join(header + rows)])


def with_reference(page: str) -> str:
    """The page, with everything after its mark written afresh."""
    tables = [_table("The top level", Config), _table("An analysis", Analysis)]
    for key, field in Analysis.model_fields.items():
        if section := section_class(field.annotation):
            tables.append(_table(f"`{key}`", section))
    return "\n\n".join([page.partition(MARK)[0] + MARK, *tables]) + "\n"


if __name__ == "__main__":
    path = Path(sys.argv[1])
    path.write_text(with_reference(path.read_text()))
