"""Model-based community tests and association networks from survey tables.

Each function is imported on first use, so that a workflow job pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from quadrat.base.errors import QuadratError

if TYPE_CHECKING:
    from quadrat.association.groups.result import compare_groups
    from quadrat.association.joint.result import joint_model
    from quadrat.association.pairwise.result import correlate
    from quadrat.association.partial.result import partial_correlate
    from quadrat.association.stability.result import stability
    from quadrat.inference.calibration import calibrate
    from quadrat.inference.community import community_test
    from quadrat.models.corner.result import fourth_corner
    from quadrat.models.diagnostics.result import diagnose
    from quadrat.models.effects.result import effects
    from quadrat.models.model import fit
    from quadrat.models.ordination import ordinate
    from quadrat.networks.comparison import compare_networks
    from quadrat.networks.graph import network
    from quadrat.reading.survey import read_survey

_HOMES = {
    "calibrate": "inference.calibration",
    "community_test": "inference.community",
    "compare_groups": "association.groups.result",
    "compare_networks": "networks.comparison",
    "correlate": "association.pairwise.result",
    "diagnose": "models.diagnostics.result",
    "effects": "models.effects.result",
    "fit": "models.model",
    "fourth_corner": "models.corner.result",
    "joint_model": "association.joint.result",
    "network": "networks.graph",
    "ordinate": "models.ordination",
    "partial_correlate": "association.partial.result",
    "read_survey": "reading.survey",
    "stability": "association.stability.result",
}
__all__ = [
    "QuadratError",
    "calibrate",
    "community_test",
    "compare_groups",
    "compare_networks",
    "correlate",
    "diagnose",
    "effects",
    "fit",
    "fourth_corner",
    "joint_model",
    "network",
    "ordinate",
    "partial_correlate",
    "read_survey",
    "stability",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'quadrat' has no attribute {name!r}")
        return getattr(import_module(f"quadrat.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
