"""What a result was made from: checksums of the inputs, and the software."""

import hashlib
import platform
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
WORKFLOW = PACKAGE / "workflow"
LIBRARIES = ("quadrat", "snakemake", "numpy", "scipy", "pandas", "pyarrow", "networkx", "matplotlib")
DIGITS = 16
"""Of a digest that only tells versions of a file apart: 64 bits."""


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@cache
def _known_checksum(path: Path, *_changes_with: int) -> str:
    return checksum(path)


def joint_checksum(paths: Iterable[Path]) -> str:
    """Of the contents of those files that exist, in order. No unchanged file is read twice."""
    digest = hashlib.sha256()
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.stat()
            digest.update(_known_checksum(path, status.st_ino, status.st_size, status.st_mtime_ns).encode())
    return digest.hexdigest()[:DIGITS]


def _fingerprint() -> str:
    """A digest of the installed code, which tells two builds of one version apart."""
    digest = hashlib.sha256()
    for path in sorted({*PACKAGE.rglob("*"), *(WORKFLOW / "rules").iterdir()}):
        if path.suffix in (".py", ".so", ".smk", ".html", ".css", ".js"):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:DIGITS]


@cache
def software() -> dict[str, str]:
    versions = {library: version(library) for library in LIBRARIES}
    return versions | {"python": platform.python_version(), "fingerprint": _fingerprint()}
