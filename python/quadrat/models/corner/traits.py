"""The trait table as a design."""

import pandas as pd

from quadrat.base.errors import QuadratError, listing, suggestion
from quadrat.design.formula.matrix import Design, Wording, build_design


def trait_design(traits: pd.DataFrame, chosen: list[str] | None) -> tuple[Design, list[str], list[str]]:
    """The design, the traits in it, and the columns that are no traits."""
    traits = traits.rename(columns=lambda name: str(name).replace("`", "'"))
    for name in (name for name in chosen or [] if name not in traits.columns):
        raise QuadratError(f"The trait table has no column '{name}'. {suggestion(name, traits.columns)}")
    most = {
        name: len(traits) if column.dtype.kind in "iuf" else max(len(traits) // 2, 2) for name, column in traits.items()
    }
    names = chosen or [name for name in traits.columns if 1 < traits[name].nunique() <= most[name]]
    if not names:
        raise QuadratError("The fourth corner needs a table of `traits` with a column that differs between species.")
    for name in (name for name in names if traits[name].hasnans):
        missing = listing(traits.index[traits[name].isna()])
        raise QuadratError(
            f"The trait '{name}' has no value for {missing}. Fill it in, or choose others in `fourth_corner.traits`."
        )
    wording = Wording("species", "species", "Choose among the traits in `fourth_corner.traits`.")
    design = build_design(" + ".join(f"`{name}`" for name in names), traits, wording)
    return design, names, [] if chosen else [name for name in traits.columns if name not in names]
