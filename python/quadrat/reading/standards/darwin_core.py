"""Darwin Core (https://dwc.tdwg.org/text/): archives, stated absences, kinds of quantity, and nested events."""

import re
from io import BytesIO
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import ZipFile, is_zipfile

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from quadrat.base.arrays import Flags
from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.config.survey import SurveySettings
from quadrat.reading import names
from quadrat.reading.codes import for_columns
from quadrat.reading.formats.grid import Grid, assemble, block_of_columns, block_of_rows
from quadrat.reading.formats.limits import within_shape
from quadrat.reading.formats.words import ABSENT, PRESENT
from quadrat.reading.layouts.table import Table
from quadrat.reading.notes import Answers, Question, counted
from quadrat.reading.standards.archives import ZIP, member, opened_zip

Columns = dict[str, pa.Array]
_LINK = "id"


def _metafile(archive: ZipFile) -> str | None:
    """An OpenDocument file has a meta.xml too."""
    parts = archive.namelist()
    found = [part for part in parts if re.fullmatch(r"([^/]+/)?meta\.xml", part)]
    return found[0] if found and "content.xml" not in parts else None


def is_archive(content: bytes) -> bool:
    return content.startswith(ZIP) and is_zipfile(BytesIO(content)) and bool(_metafile(ZipFile(BytesIO(content))))


def _described(source: str, archive: ZipFile) -> dict[str, Any]:
    """The core and then the extensions, by the kind of their rows. GBIF's verbatim copy is an Occurrence too."""
    from dwca.descriptors import ArchiveDescriptor
    from dwca.exceptions import InvalidArchive

    try:
        about = ArchiveDescriptor(member(source, archive, str(_metafile(archive))).decode("utf-8-sig"))
    except (ParseError, InvalidArchive, AttributeError, TypeError, LookupError, UnicodeError) as error:
        raise QuadratError(f"{source} has a meta.xml that is not Darwin Core's ({error}). Download it again.") from None
    files: dict[str, Any] = {}
    for file in (about.core, *about.extensions):
        files.setdefault(str(file.type).rpartition("/")[2], file)
    return files


def has_events(source: str, content: bytes) -> bool:
    with opened_zip(source, content) as archive:
        return next(iter(_described(source, archive))) == "Event"


def archive_grid(source: str, content: bytes, section: str) -> Grid:
    """The events for `sites`, and otherwise the occurrences."""
    with opened_zip(source, content) as archive:
        files, wanted = _described(source, archive), "Event" if section == "sites" else "Occurrence"
        if wanted not in files:
            raise QuadratError(f"{source} holds records of {listing(files)}, but `{section}` needs '{wanted}'.")
        source, columns = f"{source} [{files[wanted].file_location}]", _columns(source, archive, files[wanted])
        link = columns.pop(_LINK)
        if next(iter(files)) == "Event":
            events = _columns(source, archive, files["Event"])
            places = pc.index_in(link, events[_LINK])
            if places.null_count:
                raise QuadratError(f"{source} has records of '{link.filter(places.is_null())[0]}', which is no event.")
            columns["eventID"] = events.get("eventID", events[_LINK]).take(places)
        elif "occurrenceID" not in columns:
            columns["occurrenceID"] = link
    columns = {name: column for name, column in columns.items() if pc.any(pc.not_equal(column, "")).as_py()}
    if not columns:
        raise QuadratError(f"{source} is empty.")
    grid = assemble(source, [block_of_rows(source, [list(columns)]), block_of_columns(list(columns.values()))])
    return Grid(source, grid.cells, grid.words, None, named=True)


def _columns(source: str, archive: ZipFile, file: Any) -> Columns:
    from pyarrow import csv

    stated, folder = file.raw_element.attrib, str(_metafile(archive)).removesuffix("meta.xml")
    parts = [member(source, archive, folder + node.text.strip()) for node in file.raw_element.iter("location")]
    places = {field["term"].rpartition("/")[2]: field for field in file.fields}
    places[_LINK] = {"index": file.coreid_index if file.id_index is None else file.id_index, "default": None}
    within_shape(source, sum(part.count(b"\n") for part in parts), len(places))
    # The defaults are those of the standard, from which the library's differ.
    quote = stated.get("fieldsEnclosedBy", '"')
    types = {f"f{field['index']}": pa.string() for field in places.values() if field["index"] is not None}
    try:
        options = (
            csv.ReadOptions(
                skip_rows=file.lines_to_ignore,
                autogenerate_column_names=True,
                encoding=file.file_encoding or "utf8",
                use_threads=False,
                block_size=1 << 24,
            ),
            csv.ParseOptions(
                delimiter=file.fields_terminated_by if "fieldsTerminatedBy" in stated else ",",
                quote_char=quote or False,
                newlines_in_values=bool(quote),
            ),
            csv.ConvertOptions(column_types=types, include_columns=list(types)),
        )
        # Arrow counts no columns in a last line that has no end.
        table = pa.concat_tables(csv.read_csv(pa.BufferReader(part + b"\n"), *options) for part in parts)
    except (pa.ArrowException, ValueError, LookupError) as error:
        raise QuadratError(
            f"{source} is not as its meta.xml says ({str(error)[:200]}). Unpack the archive, and give the files."
        ) from None
    columns = {}
    for name, field in places.items():
        own = pa.repeat("", len(table)) if field["index"] is None else table[f"f{field['index']}"].combine_chunks()
        columns[name] = pc.if_else(pc.equal(own, ""), field["default"], own) if field["default"] else own
    return columns


def status_column(table: Table, settings: SurveySettings) -> list[int]:
    """`occurrenceStatus`, or a column like it."""
    found = names.ranked(table.columns, ["occurrencestatus"])
    found += [at for at in np.flatnonzero(table.valued).tolist() if "absent" in map(str.lower, table.glance(at))]
    return [int(column) for column in found if table.columns[column] != settings.count][:1]


def stated_status(table: Table, status: list[int]) -> tuple[Flags, Flags]:
    """The records that say present, and those that say absent."""
    if not status:
        return np.zeros(len(table), bool), np.zeros(len(table), bool)
    labels, seen, unseen = table.labels(status[0]), (*PRESENT, "detected"), (*ABSENT, "notdetected")
    said = ["" if level == "NA" else level.lower().replace(" ", "") for level in labels.levels]
    if unknown := [at for at, word in enumerate(said) if word not in (*seen, *unseen, "")]:
        place, entry = table.place((labels.codes == unknown[0]).argmax(), status[0]), labels.levels[unknown[0]]
        answers = {
            f"if it means {word}": for_columns(table.with_columns(status), table.settings.codes, {entry: word})
            for word in ("present", "absent")
        }
        raise Question(f"{place} is '{entry}'.", table.section, answers)
    absent = np.isin(said, unseen)[labels.codes]
    table.note("interpreted", f"{counted(int(absent.sum()), 'record')} of absence taken as zero")
    return np.isin(said, seen)[labels.codes], absent


def refuse_contradictions(table: Table, count: int, status: list[int], contrary: Flags) -> None:
    if contrary.any():
        value, said = table.words.spelt(table.cells[contrary.argmax(), [count, *status]])
        by_count = for_columns(table.with_columns(status), table.settings.codes, {said: "missing"})
        answers = {"if the numbers are right": by_count, "for the status alone": {"count": "none", "presence": True}}
        cause = f"{table.place(contrary.argmax(), count)} is {value}, but the record says {said}. Correct one of them."
        raise Question(cause, table.section, answers)


def other_quantities(table: Table, settings: SurveySettings, count: list[int]) -> Flags:
    """The records whose quantity is of another type than the one that is analysed."""
    found = names.ranked(table.columns, ["organismquantitytype"])
    if not found or not names.ranked([table.columns[at] for at in count], ["organismquantity"]):
        if settings.quantity:
            raise QuadratError("`survey.quantity` is for records of organismQuantity and its type. Remove it.")
        return np.zeros(len(table), bool)
    types, cells = table.labels(found[0]).without_case()[0], table.cells[:, count[0]]
    measured = (np.asarray(pc.not_equal(table.words.text, "")) & (table.words.by_point != 0))[cells]
    uses = np.bincount(types.codes[measured], minlength=len(types.levels))
    used = [types.levels[at] for at in np.argsort(-uses, kind="stable") if uses[at]]
    if settings.quantity is None and len(used) > 1 and not settings.presence:
        answers: Answers = {f"for '{name}' alone": {"quantity": [name]} for name in used[:4]}
        cause = f"{table.source} has quantities of {listing(used)}, which cannot be added up."
        raise Question(cause, table.section, answers | {"for presences": {"count": "none", "presence": True}})
    chosen = [names.find(name, types.levels) for name in settings.quantity or used]
    if settings.quantity and None in chosen:
        name = settings.quantity[chosen.index(None)]
        raise QuadratError(f"`survey.quantity` names '{name}', which no record has. {suggestion(name, used)}")
    other: Flags = measured & ~np.isin(types.codes, np.array(chosen))
    table.note(
        "left out", "quantities of other types, missing where they stood alone", (table.rows[other] + 1).tolist()
    )
    return other


def parent_events(table: Table, labels: list[str]) -> Flags:
    """Which of these events hold others, and so were no samples themselves."""
    parents = {label for at in names.ranked(table.columns, ["parenteventid"]) for label in table.labels(at).levels}
    return np.array([label in parents for label in labels], dtype=bool)
