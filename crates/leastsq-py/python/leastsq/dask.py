"""Exact fits on Dask collections.

Each partition becomes a summary on its worker, and only summaries cross the network. Scheduling, retries and
transport are Dask's.
"""

from collections.abc import Callable, Sequence
from typing import Any, Literal, overload

import numpy as np
from sklearn.base import clone

from . import _native
from ._estimators import LinearRegression, Single
from ._formulas import FittedModel, Reading, Request, open_table, warn_caller
from ._native import Error
from ._settings import arrays, at_most_one, penalty

try:
    from dask.array.core import asanyarray
    from dask.delayed import delayed
except ImportError as error:
    raise ImportError("leastsq.dask needs Dask; pip install 'leastsq[dask]'") from error

__all__ = ["fit"]

# Summaries that one task merges.
FAN_IN = 8
# The tasks of shuffles whose rows come out in another order each time.
UNORDERED_SHUFFLES = ("diskshuffle", "shuffle-transfer", "hash-join-transfer")


def _merged(parts: Sequence[Any], merge: Callable[[str, list[str]], str]) -> str:
    """Merges in a tree whose shape depends on the partitions alone, so retries change nothing."""
    while len(parts) > 1:
        parts = [delayed(merge)(parts[k], list(parts[k + 1 : k + FAN_IN])) for k in range(0, len(parts), FAN_IN)]
    return str(parts[0].compute())


def _summarize(x: Any, y: Any, weights: Any = None) -> str:
    return _native.summarize(arrays(x, y, weights))


def _observe(learner: str, partition: Any, reading: Reading | None) -> str:
    return _native.observe(learner, open_table(partition, reading, []))


def _split_arrays(inputs: list[Any]) -> list[Any]:
    x, *columns = (asanyarray(values) for values in inputs)
    # Arrays from data frames do not know their lengths, and must already be partitioned alike.
    if not np.isnan([array.shape[0] for array in (x, *columns)]).any():
        if any(len(column) != len(x) for column in columns):
            raise Error("X, y and sample_weight differ in length; give each the same rows")
        columns = [column.rechunk(x.chunks[:1]) for column in columns]
    return [array.to_delayed().ravel() for array in (x.rechunk({1: -1}) if x.numblocks[1] > 1 else x, *columns)]


def _list_shuffles(partitions: Sequence[Any]) -> set[str]:
    names = {key[0] if isinstance(key, tuple) else key for key in partitions[0].dask}
    return {name for name in names if isinstance(name, str) and name.startswith(UNORDERED_SHUFFLES)}


def _split_rows(inputs: list[Any]) -> list[Any]:
    """The partitions of X, of y and of any weights, with the same rows at each index."""
    if all(hasattr(type(values), "divisions") for values in inputs):
        # Optimised separately, each would get a shuffle of its own, and its own partitions of a Parquet dataset.
        partitions = [values.to_delayed(optimize_graph=False) for values in inputs]
    else:
        partitions = _split_arrays(inputs)
    if any(len(other) != len(partitions[0]) for other in partitions):
        raise Error(
            "X and y are partitioned differently and their lengths are unknown; pass columns of one Dask data frame, "
            "or call compute_chunk_sizes() on arrays"
        )
    shuffles = {frozenset(names) for names in map(_list_shuffles, partitions) if names}
    if len(shuffles) > 1:
        raise Error(
            "X and y come from separate merges, sorts or shuffles, so their rows may not pair; pass columns of one "
            "Dask data frame without converting them to arrays, or persist() the frame first"
        )
    return partitions


def _fit_arrays(X: Any, y: Any, estimator: Single | None = None, sample_weight: Any = None) -> Single:
    fitted: Single = LinearRegression() if estimator is None else clone(estimator)
    if not isinstance(fitted, Single):
        raise Error("the estimator must be leastsq's LinearRegression, Ridge, Lasso or ElasticNet")
    inputs = [values for values in (X, y, sample_weight) if values is not None]
    if [values.ndim if hasattr(values, "ndim") else np.ndim(values) for values in inputs] != [2, 1, 1][
        : max(2, len(inputs))
    ]:
        raise Error("X must have two dimensions, and y and sample_weight one; reshape them")
    names = list(getattr(X, "columns", []))
    if names and all(isinstance(name, str) for name in names):
        fitted.feature_names_in_ = np.array(names, dtype=object)
    settings = fitted._target_settings(0, 1, len(names) or np.shape(X)[1])
    summaries = [delayed(_summarize)(*parts) for parts in zip(*_split_rows(inputs), strict=True)]
    summary = _merged(summaries, _native.merge_summaries)
    found = _native.fit_summary(summary, settings, fitted._per_weight)
    errors, first = found["std_errors"], int(settings.intercept)
    fitted.n_features_in_ = len(found["coefficients"])
    fitted.std_errors_ = None if errors is None else np.array(errors[first:])
    fitted.intercept_std_error_ = errors[0] if errors and first else None
    return fitted._adopt([found], False)


def _fit_formula(
    formula: str,
    frame: Any,
    *,
    weights: str | None = None,
    frequency: str | None = None,
    ridge: float | None = None,
    lasso: float | None = None,
    elastic_net: float | None = None,
    l1_ratio: float | None = None,
    standardize: bool = True,
    collinear: Literal["alias", "min-norm"] = "alias",
    reading: Reading | None = None,
) -> FittedModel:
    at_most_one(weights=weights, frequency=frequency)
    strength, ratio = penalty(ridge, lasso, elastic_net, l1_ratio)
    request = Request(formula, weights, frequency, strength, ratio, standardize, collinear=collinear)
    header = open_table(frame._meta, reading, [])
    learner, fitted, partitions = _native.start_learning(header, request), None, frame.to_delayed()
    # The first round finds the levels of all partitions, so that the last codes them all alike.
    while fitted is None:
        seen = [delayed(_observe)(learner, partition, reading) for partition in partitions]
        learner, fitted = _native.learn(learner, _merged(seen, _native.merge_observations), request)
    warn_caller(fitted.get_row_notices(), depth=2)
    return FittedModel(fitted)


@overload
def fit(formula: str, frame: Any, /, **options: Any) -> FittedModel: ...
@overload
def fit(X: object, y: Any, /, estimator: Single | None = None, sample_weight: Any = None) -> Single: ...
def fit(first: object, second: Any, /, *arguments: Any, **options: Any) -> FittedModel | Single:
    """Fits Dask arrays, or a formula to a Dask data frame.

    `fit(X, y, estimator=None, sample_weight=None)` returns a fitted copy of the estimator, by default a
    `LinearRegression`, with `std_errors_` and `intercept_std_error_` where they apply.

    `fit(formula, frame, **options)` returns a model. It takes the options of `leastsq.fit`, but for the solver and
    robust errors.
    """
    if isinstance(first, str):
        return _fit_formula(first, second, *arguments, **options)
    return _fit_arrays(first, second, *arguments, **options)
