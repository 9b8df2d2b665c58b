"""Random streams and shares of work, such that neither threads nor shards change a result."""

from hashlib import sha256
from typing import NamedTuple

import numpy as np

from quadrat.base.errors import QuadratError


class Key(NamedTuple):
    seed: int
    purpose: int


def key(seed: int, *purpose: object) -> Key:
    """Name a family of random streams by what it is for, so that other work cannot disturb it."""
    if not isinstance(seed, int | np.integer) or not 0 <= seed < 2**64:
        raise QuadratError(f"seed must be a whole number from 0 up, not {seed!r}.")
    return Key(int(seed), int.from_bytes(sha256("\0".join(map(str, purpose)).encode()).digest()[:8]))


def share_of(total: int, shard: int, shards: int) -> range:
    """The numbers that fall to one shard."""
    return range(total * shard // shards, total * (shard + 1) // shards)
