import signal
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

# A shell starts a background command with Ctrl-C ignored, and the tests of interruption would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.fixture
def mites():
    """The example's counts and sites."""
    return tuple(pd.read_csv(ROOT / "config" / name, index_col="core") for name in ("mites.csv", "cores.csv"))
