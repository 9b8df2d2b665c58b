"""From a document to a validated config, with each mistake put in the user's terms."""

from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from quadrat.base.errors import QuadratError, suggestion
from quadrat.config.analysis import Analysis, Config
from quadrat.config.document import Document, Place
from quadrat.config.section import Section

MOST_PROBLEMS = 8
"""As many as fit on a screen. One slip of indentation can cause dozens."""
_EXPECTED = {
    "bool": "true or false",
    "dict": "keys and values, indented on the lines below",
    "float": "a number such as 0.05",
    "int": "a whole number in digits alone",
    "list": "a list such as [a, b]",
    "model": "keys and values, indented on the lines below",
    "string": "one piece of text",
}
_BOUNDS = {
    "greater_than": "greater than {gt:.15g}",
    "greater_than_equal": "greater than or equal to {ge:.15g}",
    "less_than": "less than {lt:.19g}",
    "less_than_equal": "less than or equal to {le:.15g}",
}


def section_class(annotation: Any) -> type[Section] | None:
    """The section that a field holds, if any."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return annotation
    return next(filter(None, map(section_class, get_args(annotation))), None)


def _homes(key: str) -> list[str]:
    """The places at which `key` would be known."""
    levels: dict[str, type[Section]] = {"at the top level": Config, "directly under an analysis's name": Analysis}
    homes = [home for home, section in levels.items() if key in section.model_fields]
    for name, field in Analysis.model_fields.items():
        if (section := section_class(field.annotation)) and key in section.model_fields:
            homes.append(f"under '{name}'")
    return homes


def _unknown(place: Place) -> str:
    key = str(place[-1])
    section: type[Section] = Config if len(place) == 1 else Analysis
    if len(place) > 3:
        section = section_class(Analysis.model_fields[str(place[2])].annotation) or Analysis
    if homes := _homes(key):
        return f"'{key}' does not belong here. Put it {' or '.join(homes)}, and check the indentation."
    if ":" in key or "=" in key:
        return f"'{key}' is not a key. Write `key: value`, with a space after the colon."
    return f"unknown key '{key}'. {suggestion(key, section.model_fields)}"


def _typed_place(content: Any, location: Place) -> Place:
    """The part of pydantic's location that is in the file; the rest names the members of a union."""
    for depth, key in enumerate(location):
        if not (key in content if isinstance(content, dict) else isinstance(content, list) and isinstance(key, int)):
            return location[:depth]
        content = content[key]
    return location


def _cause(error: ErrorDetails, place: Place) -> str:
    kind, given = error["type"], error["input"]
    if kind == "extra_forbidden":
        return _unknown(place)
    if kind == "missing":
        return f"'{error['loc'][-1]}' is missing. Add it."
    if kind == "value_error":
        return str(error["ctx"]["error"])
    if kind == "too_short":
        return "there is none. Add at least one."
    if kind == "literal_error":
        choices = error["ctx"]["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"'{given}' is not a choice. {suggestion(given, choices)}"
    if expected := _EXPECTED.get(kind.split("_")[0]):
        found = "nothing" if given is None else "a section" if isinstance(given, dict) else f"{given!r:.60}"
        glued = isinstance(given, str) and ":" in given and kind.startswith(("model", "dict"))
        advice = " Put a space after the colon." if glued else ""
        return f"expected {expected}, but found {found}.{advice}"
    if kind in _BOUNDS:
        return f"{given!r:.60} will not do: it should be {_BOUNDS[kind].format_map(error['ctx'])}."
    return f"{given!r:.60} will not do. {error['msg']}."


def validated(document: Document) -> Config:
    if not isinstance(document.content, dict):
        raise QuadratError(
            f"{document.path} is not a config: it has no `analyses:` section. Write one with `quadrat init SURVEY`."
        )
    try:
        return Config.model_validate(document.content)
    except ValidationError as failure:
        problems: dict[Place, str] = {}
        errors = failure.errors()
        # A misspelt key is also a missing one; the spelling is the cause.
        misspelt = {error["loc"][:-1] for error in errors if error["type"] == "extra_forbidden"}
        for error in errors:
            if error["type"] == "missing" and error["loc"][:-1] in misspelt:
                continue
            place = _typed_place(document.content, error["loc"])
            keys = ".".join(map(str, place[:-1] if error["type"] == "extra_forbidden" else place))
            where = document.where(place) + (f" ({keys})" if keys else "")
            problems.setdefault(place, f"{where}: {_cause(error, place)}")
        raise QuadratError("\n".join(list(problems.values())[:MOST_PROBLEMS])) from None
