"""The whole config: a seed and any number of analyses."""

import unicodedata
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from quadrat.config.association import (
    CorrelationSettings,
    GroupsSettings,
    JointSettings,
    NetworkSettings,
    PartialSettings,
    StabilitySettings,
)
from quadrat.config.models import (
    CalibrationSettings,
    FourthCornerSettings,
    ModelSettings,
    OrdinationSettings,
    SamplingSettings,
)
from quadrat.config.models import TestSettings as TestSettings
from quadrat.config.section import Section
from quadrat.config.survey import Rank, SitesSettings, SurveySettings, TraitsSettings

LONGEST_NAME = 200
"""In bytes. File systems allow 255."""
SAMPLING_OF_TEST = {"blocks": "blocks", "series": "series", "composition": "relative"}


class Analysis(Section):
    """One survey and what is asked of it."""

    survey: SurveySettings
    sites: SitesSettings | None = None
    traits: TraitsSettings | None = None
    sampling: SamplingSettings = SamplingSettings()
    model: ModelSettings = ModelSettings()
    test: TestSettings = TestSettings()
    calibration: CalibrationSettings = CalibrationSettings()
    correlation: CorrelationSettings = CorrelationSettings()
    partial: PartialSettings = PartialSettings()
    stability: StabilitySettings = StabilitySettings()
    groups: GroupsSettings = GroupsSettings()
    joint: JointSettings = JointSettings()
    network: NetworkSettings = NetworkSettings()
    ordination: OrdinationSettings = OrdinationSettings()
    fourth_corner: FourthCornerSettings = FourthCornerSettings()
    skip: list[Literal["models", "networks"]] = Field(default_factory=list)
    """`models` leaves out fit, diagnostics, test and effects; `networks`, correlation, partial and their graphs."""

    @model_validator(mode="before")
    @classmethod
    def _as_typed(cls, value: Any) -> Any:
        """A heading with nothing under it, or with `true`, asks for the defaults; with `false` it is not there."""
        if not isinstance(value, dict):
            return value
        sections = dict(value)
        for name, section in value.items():
            if name not in cls.model_fields or name in ("survey", "sites", "traits"):
                continue
            word = str(section).lower()
            if name == "skip":
                sections[name] = [section] if isinstance(section, str) else section or []
            elif section is None or word in ("true", "yes", "on"):
                sections[name] = {}
            elif name in ON_REQUEST and word in ("false", "no", "off"):
                del sections[name]
        test, sampling = sections.get("test"), sections.get("sampling", {})
        if isinstance(test, dict) and isinstance(sampling, dict):
            # Given alone, what the test says of the sampling describes the whole analysis.
            said = {name: test[key] for key, name in SAMPLING_OF_TEST.items() if test.get(key) is not None}
            if said:
                sections["sampling"] = said | {key: own for key, own in sampling.items() if own is not None}
        return sections

    @model_validator(mode="after")
    def _has_its_communities(self) -> Self:
        communities = self.network.communities
        if communities is not None and self.traits is None and communities.lower() not in get_args(Rank):
            raise ValueError("network.communities names a trait, so give their table, as in `traits: traits.csv`.")
        return self

    def files(self) -> dict[str, str]:
        """The input files as they are typed, by the key that names each."""
        named = {
            "survey": self.survey.path,
            "survey.synonyms": self.survey.synonyms,
            "survey.taxonomy": None if str(self.survey.taxonomy).lower() == "none" else self.survey.taxonomy,
            "sites": self.sites and self.sites.path,
            "traits": self.traits and self.traits.path,
            "model.trials": getattr(self.model.trials, "path", None),
            "test.permutations": self.test.permutations,
        }
        return {key: path for key, path in named.items() if isinstance(path, str)}


ON_REQUEST = ("calibration", "stability", "groups", "joint", "ordination")
"""The stages that run when their section is present."""


class Config(Section):
    """The top level of the file."""

    seed: Annotated[int, Field(ge=0, lt=2**63)] = 1
    """The seed of every random draw. The same seed, tables and settings give the same bytes."""
    analyses: Annotated[dict[str, Analysis], Field(min_length=1)]
    """The analyses by name. Each gets a folder of that name under the results."""

    @field_validator("analyses", mode="before")
    @classmethod
    def _named(cls, analyses: Any) -> Any:
        if isinstance(analyses, list) or (isinstance(analyses, dict) and isinstance(analyses.get("survey"), str)):
            raise ValueError("give each analysis a name, such as `mites:`, and indent 'survey' and the rest under it.")
        return analyses

    @field_validator("analyses")
    @classmethod
    def _folder_names(cls, analyses: dict[str, Analysis]) -> dict[str, Analysis]:
        seen: dict[str, str] = {}
        for name in analyses:
            if name[:1] in ("", ".") or name != name.strip() or any(c in "/\\" or c < " " for c in name):
                raise ValueError(
                    f"{name!r} cannot name a folder of results. Choose a name with no slash, "
                    "no dot at its start and no space at either end."
                )
            if len(name.encode()) > LONGEST_NAME or name.casefold() == "index.html":
                raise ValueError(f"{name!r} cannot name a folder of results. Choose a short, plain name.")
            if (other := seen.setdefault(unicodedata.normalize("NFC", name).casefold(), name)) != name:
                raise ValueError(f"'{other}' and '{name}' would share a folder on some systems. Rename one.")
        return analyses
