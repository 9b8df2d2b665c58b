"""What is packed around a table: compression, a zip file, or a QIIME 2 artifact. And the names of other formats."""

import bz2
import gzip
import lzma
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import Any
from zipfile import BadZipFile, ZipFile

from quadrat.base.errors import QuadratError, listing
from quadrat.reading.formats.limits import within_limit, within_size

ZIP, COMPOUND, HDF5 = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x89HDF\r\n"
_COMPRESSIONS: dict[str, tuple[bytes, Callable[[BytesIO], Any]]] = {
    "gzip": (rb"\x1f\x8b", gzip.open),
    "bzip2": (rb"BZh\d1AY&SY", bz2.open),
    "xz": (rb"\xfd7zXZ\0", lzma.open),
}
_UNKNOWN_TO_PUREMAGIC = {
    "Feather or Arrow": rb"ARROW1",
    "NumPy": rb"\x93NUMPY",
    "MATLAB": rb"MATLAB ",
    "NetCDF": rb"CDF[\1\2]",
    "Parquet, cut short": rb"PAR1",
    "HDF5": HDF5,
    "Shapefile": rb"\0\0'\n",
    "dBase": rb"(?s)[\x03\x30\x83].[\x01-\x0c][\x01-\x1f]",
}
_MARKUP = re.compile(rb"(\xef\xbb\xbf)?\s*<(!doctype|html|table|\?xml)\b", re.IGNORECASE)
"""A page that was saved in place of its download, or a table that a website gave the ending .xls."""
_DOCUMENTS = {"word/document.xml": "Word", "ppt/presentation.xml": "PowerPoint"}
_READ_WHOLE = {"meta.xml", "content.xml", "workbook.xml", "workbook.bin"}
"""Parts of a Darwin Core archive or a workbook."""
_KEPT_UNCHECKED = 200_000_000


def unpacked(source: str, content: bytes) -> bytes:
    for name, (opening, opener) in _COMPRESSIONS.items():
        if re.match(opening, content):
            try:
                content = _decompressed(source, opener(BytesIO(content)))
            except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
                raise QuadratError(f"{source} is a damaged {name} file ({error}). Copy or compress it again.") from None
    if _MARKUP.match(content):
        raise not_a_table(source, "HTML or XML")
    if not content.startswith(ZIP):
        return content
    with opened_zip(source, content) as archive:
        parts = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
        if documents := _DOCUMENTS.keys() & parts:
            raise not_a_table(source, _DOCUMENTS[min(documents)])
        if any(part.rpartition("/")[2] in _READ_WHOLE for part in parts):
            return content
        if about := [part for part in parts if re.fullmatch(r"[^/]+/metadata\.yaml", part)]:
            kind = re.search(r"(?m)^type: *(.+)", member(source, archive, about[0]).decode(errors="replace"))
            parts = [part for part in parts if re.fullmatch(r"[^/]+/data/.+", part)]
            if not kind or not re.match(r"FeatureTable|FeatureData\[Taxonomy|ImmutableMetadata", kind[1]):
                raise QuadratError(
                    f"{source} is a QIIME 2 {kind[1] if kind else 'artifact'}, which is no table of features or "
                    "of their taxonomy. Give the FeatureTable as `survey`."
                )
        if len(parts) != 1:
            raise QuadratError(f"{source} is a zip archive of {listing(parts) or 'nothing'}. Unpack it, and name one.")
        return member(source, archive, parts[0])


def _decompressed(source: str, stream: Any) -> bytes:
    """Much is first measured and not kept, so that too much is refused in little memory."""
    content: bytes = stream.read(_KEPT_UNCHECKED)
    within_limit(f"{source}, unpacked,", len(content), "bytes")
    if len(content) < _KEPT_UNCHECKED:
        return content
    del content
    while stream.read(1 << 22):
        within_limit(f"{source}, unpacked,", stream.tell(), "bytes")
    size = stream.tell()
    stream.seek(0)
    within_size(f"{source}, unpacked,", size, stream)
    stream.seek(0)
    return bytes(stream.read(size))


@contextmanager
def opened_zip(source: str, content: bytes) -> Iterator[ZipFile]:
    try:
        yield ZipFile(BytesIO(content))
    except (BadZipFile, zlib.error, EOFError, RuntimeError, KeyError) as error:
        raise QuadratError(
            f"{source} cannot be read as a workbook or a zip archive ({error}). Copy it again, with no password."
        ) from None


def member(source: str, archive: ZipFile, name: str) -> bytes:
    with archive.open(name) as stream:
        within_size(f"{source}, unpacked,", archive.getinfo(name).file_size, stream)
    return archive.read(name)


def format_name(content: bytes) -> str | None:
    import puremagic

    known = [name for name, opening in _UNKNOWN_TO_PUREMAGIC.items() if re.match(opening, content)]
    try:
        return known[0] if known else puremagic.magic_string(content)[0].name
    except (puremagic.PureError, IndexError):
        return None


def not_a_table(source: str, format_: str) -> QuadratError:
    return QuadratError(f"{source} is in a format that is not read ({format_}). Export its table as CSV.")
