"""A config checked as far as it can be without its tables: its settings, then its formulas."""

from pathlib import Path

from quadrat.base.errors import QuadratError
from quadrat.config.analysis import Config
from quadrat.config.document import Document, read_document
from quadrat.config.load import validated
from quadrat.config.unconfirmed import unconfirmed
from quadrat.design.formula.syntax import parse_expression, parse_formula


def checked_config(document: Document) -> Config:
    if message := unconfirmed(document):
        raise QuadratError(message)
    config = validated(document)
    for name, analysis in config.analyses.items():
        for title, section in analysis:
            for key, parse in (("formula", parse_formula), ("offset", parse_expression)):
                try:
                    if (text := getattr(section, key, None)) is not None:
                        parse(text)
                except QuadratError as error:
                    raise QuadratError(f"{document.where(('analyses', name, title, key))}: {error}") from None
    return config


def load_config(path: Path) -> Config:
    """The paths in it stay as typed, relative to the file's folder."""
    return checked_config(read_document(path))
