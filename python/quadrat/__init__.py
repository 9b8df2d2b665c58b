"""Model-based community tests and association networks from survey tables.

Each function is imported on first use, so that a workflow job pays only for what it calls.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from quadrat.errors import QuadratError

if TYPE_CHECKING:
    from quadrat.glm.calibration import calibrate
    from quadrat.glm.community import community_test
    from quadrat.glm.corner.result import fourth_corner
    from quadrat.glm.diagnostics import diagnose
    from quadrat.glm.model import fit
    from quadrat.glm.ordination import ordinate
    from quadrat.joint.model import joint_model
    from quadrat.latent.correlation import correlate
    from quadrat.latent.partial import partial_correlate
    from quadrat.latent.stability import stability
    from quadrat.networks.comparison import compare_networks
    from quadrat.networks.graph import network
    from quadrat.reading.survey import read_survey

_HOMES = {
    "calibrate": "glm.calibration",
    "community_test": "glm.community",
    "compare_networks": "networks.comparison",
    "correlate": "latent.correlation",
    "diagnose": "glm.diagnostics",
    "fit": "glm.model",
    "fourth_corner": "glm.corner.result",
    "joint_model": "joint.model",
    "network": "networks.graph",
    "ordinate": "glm.ordination",
    "partial_correlate": "latent.partial",
    "read_survey": "reading.survey",
    "stability": "latent.stability",
}
__all__ = [
    "QuadratError",
    "calibrate",
    "community_test",
    "compare_networks",
    "correlate",
    "diagnose",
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
