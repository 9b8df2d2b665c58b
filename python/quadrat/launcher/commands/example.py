"""`quadrat init --example`: copy an example into a folder."""

import shutil
from pathlib import Path

from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.pipeline.provenance import WORKFLOW


def examples() -> dict[str, Path]:
    """The folders by name: the mites at the top of config/, and each other one below it."""
    top = WORKFLOW / "config"
    return {"mites": top} | {path.parent.name: path.parent for path in sorted(top.glob("*/config.yaml"))}


def copy_example(name: str, config: Path) -> str:
    known = examples()
    if name not in known:
        raise QuadratError(f"There is no example '{name}'. {suggestion(name, known)}")
    files = [path for path in sorted(known[name].iterdir()) if path.is_file()]
    copies = {config if path.name == "config.yaml" else config.parent / path.name: path for path in files}
    if taken := [copy for copy in copies if copy.exists() or copy.is_symlink()]:
        raise QuadratError(f"The example would replace {listing(taken)}. Run this in an empty folder.")
    config.parent.mkdir(parents=True, exist_ok=True)
    for copy, path in copies.items():
        shutil.copyfile(path, copy)
    command = "quadrat run" if config == Path("config.yaml") else f"quadrat run {config}"
    return f"Wrote {', '.join(map(str, copies))}.\nNext: {command}"
