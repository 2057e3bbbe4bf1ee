"""A randomised SVD of the users x items matrix, as embeddings of both."""

import numpy as np
from scipy.sparse import csr_array, diags_array

from recsys_core.arrays import Floats

POWER_ITERATIONS = 4
OVERSAMPLING = 8  # columns beyond the rank


def unit(vectors: Floats) -> Floats:
    """Each row scaled to length 1."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)


def embeddings(
    pairs: csr_array, rank: int, item_power: float, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Unit vectors for users and items, along the leading singular vectors times their values.

    Each pair is first divided by sqrt(its user's count) x its item's count ** `item_power`.
    """
    users, items = (pairs.sum(axis=axis).clip(1) for axis in (1, 0))
    scaled = (diags_array(users**-0.5) @ pairs @ diags_array(items**-item_power)).tocsr()
    basis = rng.standard_normal((len(users), rank + OVERSAMPLING), np.float32)
    for _ in range(POWER_ITERATIONS):
        basis = scaled @ (scaled.T @ basis)
        # Orthonormalise through the small Gram matrix, which is faster than a QR.
        values, vectors = np.linalg.eigh((basis.T @ basis).astype(float))
        kept = values > 1e-6 * values[-1]
        basis = basis @ (vectors[:, kept] / np.sqrt(values[kept])).astype(np.float32)
    right = scaled.T @ basis
    values, vectors = (part[..., ::-1][..., :rank] for part in np.linalg.eigh(right.T @ right))
    return unit(basis @ (vectors * np.sqrt(values.clip(0)))), unit(right @ vectors)
