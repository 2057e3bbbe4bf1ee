"""SVD++'s implicit feedback: z_u = Σ y_j / sqrt(n_u) over the items j that user u rated.

`rating_sgd` moves the sum p_u + z_u and shrinks it towards z_u. With that sum held fixed, only the
penalties on p and y depend on y, so each y_j has an exact minimiser. This optimises the same
objective as descent on y, and two threads never write the same number.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from recsys_core.arrays import Floats
from recsys_core.kernels.options import NO_ALLOCATION
from recsys_core.kernels.simd import WIDTH, broadcast, load, store, table
from recsys_core.kernels.threads import both_halves


class Implicit(NamedTuple):
    starts: NDArray[np.uint64]  # item j's users are raters[starts[j] : starts[j + 1]]
    raters: NDArray[np.uint32]
    norm: Floats  # 1 / sqrt(n_u)
    y: Floats
    z: Floats


@njit(**NO_ALLOCATION)
def _sweep(
    m: Implicit, user: Floats, k: int, coupling: Floats, prior: float, follow: Floats, p: Floats
) -> None:
    """Refit the WIDTH columns from k on. `p` is workspace for those columns of p_u."""
    for u in range(len(user)):
        store(p, u, 0, load(user, u, k) - load(m.z, u, k))
    for j in range(len(m.y)):
        slope, curvature = load(m.y, j, k) * -prior, np.float32(prior)
        for n in range(m.starts[j], m.starts[j + 1]):
            v = m.raters[n]
            slope = slope + load(p, v, 0) * coupling[v]
            curvature += coupling[v] * m.norm[v]
        change = slope * broadcast(1 / curvature)
        store(m.y, j, k, load(m.y, j, k) + change)
        for n in range(m.starts[j], m.starts[j + 1]):
            v = m.raters[n]
            store(p, v, 0, load(p, v, 0) - change * m.norm[v])
    for u in range(len(user)):
        z = load(user, u, k) - load(p, u, 0)
        store(user, u, k, load(user, u, k) + (z - load(m.z, u, k)) * follow[u])
        store(m.z, u, k, z)


def refit(m: Implicit, user: Floats, penalty: Floats, prior: float, follow: Floats) -> None:
    """Minimise Σ penalty_u |user_u - z_u|² + prior Σ |y_j|² over each y_j in turn.

    Each user's vector then moves by `follow` times the change in z_u; at 1, p_u stays as it was.
    That speeds up users with few ratings.
    """
    coupling = penalty * m.norm

    def work(half: int) -> None:
        p = table(len(user), WIDTH)
        for k in range(half * WIDTH, user.shape[1], 2 * WIDTH):
            _sweep(m, user, k, coupling, float(prior), follow, p)

    both_halves(work, len(m.raters))
