"""What the cosine tests share."""

import numpy as np


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def reference(queries, rows):
    """In float64."""
    with np.errstate(invalid="ignore"):
        left, right = (x / np.linalg.norm(x, axis=-1, keepdims=True) for x in (np.float64(queries), np.float64(rows)))
        return np.nan_to_num(left @ right.T, nan=-2)
