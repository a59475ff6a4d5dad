"""Races on arrays."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from . import _native
from ._result import Result
from ._settings import Settings, arrays, penalty


def compare(
    X: ArrayLike,
    y: ArrayLike,
    *,
    sample_weight: ArrayLike | None = None,
    fit_intercept: bool = True,
    ridge: float | None = None,
    lasso: float | None = None,
    elastic_net: float | None = None,
    l1_ratio: float | None = None,
    standardize: bool = True,
    solvers: Sequence[str] = (),
    target: float = 1e-10,
    time_limit: float = 10.0,
    repeats: int = 5,
) -> Result:
    """Races `solvers` (by default all) to an excess loss of `target`, as `leastsq compare` does."""
    settings = Settings(fit_intercept, *penalty(ridge, lasso, elastic_net, l1_ratio), standardize)
    names = [solvers] if isinstance(solvers, str) else list(solvers)
    return Result(_native.compare(arrays(X, y, sample_weight), settings, names, (target, time_limit, repeats)))
