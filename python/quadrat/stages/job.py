"""What a stage is given: its settings, and the only way in which it reads and writes results."""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

import numpy as np
import pandas as pd

from quadrat.base.errors import QuadratError
from quadrat.base.results import Result, Summary
from quadrat.base.seeds import share_of
from quadrat.stages import DRAFT
from quadrat.stages.catalogue import STAGES

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Record = TypeVar("Record")
# A spreadsheet takes these as the start of a formula. A leading apostrophe keeps the cell as text.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_GUARD = re.compile(f"^'(?={_FORMULA.pattern})")
_NAMES = ("site", "species", "source", "target", "term", "trait", "item", "first", "second", "contrast", "group")


def _as_text(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _FORMULA.match(value) else value


@dataclass(frozen=True)
class Job:
    """One run of one stage of one analysis. Names of files are relative to the analysis's results folder."""

    stage: str
    folder: Path
    settings: dict[str, Any]
    """The sections and facts that the stage declares, as JSON values, by name."""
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

    def write(self, result: Result, summary: Summary | None = None, **instead: pd.DataFrame) -> None:
        """Write the tables, summary and figures that the stage declares: the result's own, unless others are given."""
        declared = STAGES[self.stage]
        for stem in declared.tables:
            table = instead[stem] if stem in instead else getattr(result, stem)
            self.write_table(f"{self.stage}/{stem}.csv", table)
            if stem in declared.kept:
                self.store(f"{self.stage}_{stem}", table)
        words = json.dumps(asdict(summary or result.summary()), indent=1, ensure_ascii=False)
        self.write_bytes(f"{self.stage}/summary.json", words.encode())
        if not declared.drawn_apart:
            for place, stem in enumerate(declared.figures):
                self.write_figure(stem, getattr(result, f"plot_{stem}" if place else "plot")())

    def write_table(self, name: str, table: pd.DataFrame) -> None:
        """Write a CSV table for the user, with its index if that is named. No name can become a spreadsheet formula."""
        table = table.reset_index() if table.index.name else table.copy(deep=False)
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
        from quadrat.presentation.figures.style import rendered

        for suffix in ("svg", "pdf"):
            self.write_bytes(f"{self.stage}/{stem}.{suffix}", rendered(figure, suffix))

    def read_summary(self, stage: str) -> Summary:
        return Summary(**json.loads((self.folder / stage / "summary.json").read_bytes()))

    def store(self, name: str, table: pd.DataFrame) -> None:
        """Keep a table for later stages, with its index, types and `attrs`."""
        self.write_bytes(f"work/{name}.parquet", table.to_parquet())

    def load(self, name: str) -> pd.DataFrame:
        return pd.read_parquet(self.folder / f"work/{name}.parquet")

    def sites(self) -> pd.DataFrame:
        """The site columns that the stage is handed."""
        return self.load(f"sites_{self.stage}")

    def permutations(self) -> pd.DataFrame | None:
        """The user's own, if any."""
        return None if (table := self.load("permutations")).empty else table

    def trials(self) -> pd.DataFrame | None:
        """Of each cell, if they are given so."""
        return None if (table := self.load("trials")).empty else table

    def store_arrays(self, name: str, **arrays: Any) -> None:
        """Keep arrays for later stages."""
        with self._writing(f"work/{name}.npz") as file:
            np.savez(file, **arrays)

    def load_arrays(self, name: str) -> dict[str, Any]:
        """A number or a text that was stored among them is one again."""
        with np.load(self.folder / f"work/{name}.npz") as stored:
            return {key: array if array.ndim else array.item() for key, array in stored.items()}

    def once(self, make: Callable[[], Record], *given: str) -> Record:
        """What `make` makes of what is `given`. A job that stands for several stages makes it only once."""
        return make()

    def share(self, total: int) -> range:
        """The numbers that fall to this job: all of them, when there is one shard."""
        return share_of(total, self.shard, self.settings[self.stage]["shards"])

    def store_shard(self, records: Sequence[Any]) -> None:
        """A shard is a list of flat records: named tuples or dataclasses, of arrays and numbers."""
        fields = (record._asdict() if hasattr(record, "_asdict") else vars(record) for record in records)
        arrays = {f"{place}.{name}": value for place, own in enumerate(fields) for name, value in own.items()}
        self.store_arrays(f"{self.stage}_shard_{self.shard}", **arrays)

    def load_shards(self, record: Callable[..., Record]) -> list[list[Record]]:
        """Each shard's records. With one shard there are none, for the stage's own job does the work."""
        count, shards = self.settings[self.stage]["shards"], []
        for shard in range(count) if count > 1 else ():
            fields: dict[str, dict[str, Any]] = defaultdict(dict)
            for key, array in self.load_arrays(f"{self.stage}_shard_{shard}").items():
                place, name = key.split(".")
                fields[place][name] = array
            shards.append([record(**own) for own in fields.values()])
        return shards
