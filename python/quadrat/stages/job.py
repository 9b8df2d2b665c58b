"""What a stage is given: its settings, and the only way in which it reads and writes results."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError
from quadrat.base.results import Summary
from quadrat.stages import DRAFT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A spreadsheet takes these as the start of a formula. A leading apostrophe keeps the cell as text.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GUARD = re.compile(f"^'(?={_FORMULA.pattern})")
_NAMES = ("site", "species", "source", "target", "term", "trait", "item", "first", "second")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


@dataclass(frozen=True)
class Job:
    """One run of one stage of one analysis. Names of files are relative to the analysis's results folder."""

    folder: Path
    settings: dict[str, Any]
    """The sections of the analysis that the stage's rule tracks, as JSON values, by name."""
    seed: int
    threads: int
    shard: int = 0
    inputs: dict[Path, int] = field(default_factory=dict)
    """The files that the job rests on, and their dates in nanoseconds when it began."""

    @contextmanager
    def _writing(self, name: str) -> Iterator[BinaryIO]:
        """Open a file that appears whole or not at all."""
        path = self.folder / name
        draft = self.folder / f"work/{uuid.uuid4().hex}{DRAFT}"
        for folder in (path.parent, draft.parent):
            folder.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                yield file
            # A cluster's job can outlive its run, and must not overwrite the results of a later one.
            for source, date in self.inputs.items():
                if not source.exists() or source.stat().st_mtime_ns != date:
                    raise QuadratError(f"{source} changed while this stage ran. Run the same command again.")
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def write_bytes(self, name: str, content: bytes) -> None:
        with self._writing(name) as file:
            file.write(content)

    def write_table(self, name: str, table: pd.DataFrame, index: bool = False) -> None:
        """Write a CSV table for the user, in which no name can become a spreadsheet formula."""
        table = table.reset_index() if index else table.copy(deep=False)
        for position, dtype in enumerate(table.dtypes):
            if dtype.kind == "O" and any(_as_text(value) is not value for value in table.iloc[:, position].unique()):
                table.isetitem(position, table.iloc[:, position].map(_as_text).array)
        with self._writing(name) as file:
            table.rename(columns=_as_text).to_csv(file, index=False, lineterminator="\n")

    def read_table(self, name: str) -> pd.DataFrame:
        """A table as it was before `write_table`: names such as `007`, `NA` and `=1` are text again."""
        table = pd.read_csv(
            self.folder / name,
            dtype=dict.fromkeys(_NAMES, str),
            keep_default_na=False,
            na_values=[""],
            low_memory=False,
        )
        for column in table.columns[table.dtypes == "str"]:
            table[column] = table[column].str.replace(_GUARD, "", regex=True)
        return table.rename(columns=lambda column: _GUARD.sub("", column))

    def write_figure(self, stem: str, figure: "Figure") -> None:
        """Write `stem.svg` and `stem.pdf`."""
        from quadrat.presentation.figures.style import rendered

        for suffix in ("svg", "pdf"):
            self.write_bytes(f"{stem}.{suffix}", rendered(figure, suffix))

    def write_summary(self, stage: str, summary: Summary) -> None:
        self.write_bytes(f"{stage}/summary.json", json.dumps(asdict(summary), indent=1, ensure_ascii=False).encode())

    def read_summary(self, stage: str) -> Summary:
        return Summary(**json.loads((self.folder / stage / "summary.json").read_bytes()))

    def store(self, name: str, table: pd.DataFrame) -> None:
        """Keep a table for later stages, with its index, types and `attrs`."""
        self.write_bytes(f"work/{name}.parquet", table.to_parquet())

    def load(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder / f"work/{name}.parquet")

    def store_arrays(self, name: str, **arrays: Any) -> None:
        """Keep arrays for later stages."""
        with self._writing(f"work/{name}.npz") as file:
            np.savez(file, **arrays)

    def load_arrays(self, name: str) -> dict[str, Any]:
        return dict(np.load(self.folder / f"work/{name}.npz"))
