"""What the native module is handed."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._native import Error

Array: TypeAlias = NDArray[np.float64]
Arrays: TypeAlias = tuple[Array, Array, Array | None]


class Settings(NamedTuple):
    intercept: bool = True
    strength: float = 0.0
    l1_ratio: float = 0.0
    standardize: bool = False
    solver: str = "auto"
    epochs: int | None = None
    tolerance: float | None = None
    seed: int | None = None
    threads: int | None = None
    start: tuple[float, list[float]] | None = None


def _has_nat(values: Any) -> bool:
    if hasattr(values, "select_dtypes"):
        return bool(values.select_dtypes(["datetime", "datetimetz", "timedelta"]).isna().any(axis=None))
    if hasattr(values, "isna"):
        return getattr(getattr(values, "dtype", None), "kind", "") in ("m", "M") and bool(values.isna().any())
    return isinstance(values, np.ndarray) and values.dtype.kind in "mM" and bool(np.isnat(values).any())


def check_unmasked(**inputs: object) -> None:
    """Refuses masked values and NaT, which a conversion to floats would turn into numbers."""
    for name, values in inputs.items():
        rows = values if isinstance(values, list | tuple) else [values]
        if any(isinstance(row, np.ma.MaskedArray) and np.ma.is_masked(row) for row in rows) or _has_nat(values):
            raise Error(f"{name} has masked values or NaT; drop those rows, or fill them in")


def floats(name: str, values: ArrayLike, ndim: int) -> Array:
    """`values` itself if it is an aligned array of float64, and otherwise a copy that is."""
    check_unmasked(**{name: values})
    if np.iscomplexobj(values):
        raise Error(f"{name} has complex values; give real numbers")
    array: Array = np.require(values, np.float64, ["ALIGNED", "ENSUREARRAY"])
    if array.ndim != ndim:
        raise Error(f"{name} has {array.ndim} dimensions, but must have {ndim}; reshape it")
    return array


def arrays(x: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> Arrays:
    return floats("X", x, 2), floats("y", y, 1), None if weights is None else floats("sample_weight", weights, 1)


def at_most_one(**options: object) -> None:
    given = [name for name, value in options.items() if value is not None]
    if len(given) > 1:
        raise Error(f"{' and '.join(given)} exclude each other; give one of them")


def penalty(
    ridge: float | None, lasso: float | None, elastic_net: float | None, l1_ratio: float | None
) -> tuple[float, float]:
    """The strength and the L1 ratio."""
    at_most_one(ridge=ridge, lasso=lasso, elastic_net=elastic_net)
    if elastic_net is not None:
        return elastic_net, 0.5 if l1_ratio is None else l1_ratio
    if l1_ratio is not None:
        raise Error("l1_ratio goes with elastic_net; give that too")
    return (ridge or 0.0, 0.0) if lasso is None else (lasso, 1.0)
