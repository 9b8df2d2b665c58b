"""What every result of the library shares: a summary in words, and compact printing."""

from dataclasses import dataclass, field
from html import escape
from typing import TYPE_CHECKING, ClassVar, TypeAlias

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Plot: TypeAlias = "Figure"
"""What `plot()` returns, named without importing Matplotlib."""


@dataclass(frozen=True)
class Summary:
    """A result in plain sentences, for the end of a run and for the report."""

    findings: list[str] = field(default_factory=list)
    cautions: list[str] = field(default_factory=list)
    methods: str = ""
    """What was done, with the settings actually used, citing as (Author year)."""
    references: list[str] = field(default_factory=list)
    """The full citation of each work that `methods` cites."""


class Result:
    """Base of the result dataclasses, which are declared with `frozen=True, repr=False, eq=False`."""

    shown: ClassVar[tuple[str, ...]] = ()
    """The names of the tables to print."""

    def summary(self) -> Summary:
        raise NotImplementedError

    def _sentences(self) -> list[str]:
        summary = self.summary()
        return [*summary.findings, *summary.cautions]

    def _tables(self) -> dict[str, pd.DataFrame]:
        return {name: table for name in self.shown if (table := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        tables = (
            f"\n.{name}\n{table.to_string(max_rows=12, index=False, float_format='{:.4g}'.format)}"
            for name, table in self._tables().items()
        )
        return "\n".join([*self._sentences(), *tables])

    def _repr_html_(self) -> str:
        tables = (
            f"<p><code>.{name}</code></p>{table.to_html(max_rows=12, index=False, float_format='{:.4g}'.format)}"
            for name, table in self._tables().items()
        )
        return "".join([*(f"<p>{escape(sentence)}</p>" for sentence in self._sentences()), *tables])
