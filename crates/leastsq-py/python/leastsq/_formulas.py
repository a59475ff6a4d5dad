"""Regression on tables, by formula."""

import os
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from . import _native
from ._frames import convert_frame
from ._result import Result
from ._settings import Array, at_most_one, penalty

Scale = Literal["formula", "response"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """Settles what a table leaves ambiguous. Each field is the command line's option of that name."""

    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    missing: Sequence[str] = ()
    keep_na: bool = False
    unit: Sequence[str] = ()
    date_format: str | None = None
    sheet: str | None = None
    encoding: str | None = None
    header_line: int | None = None
    drop_lines: Sequence[int] = ()
    keep_totals: bool = False
    pad_rows: bool = False
    number_duplicates: bool = False
    level_case: Literal["ask", "fold", "keep"] = "ask"


class Request(NamedTuple):
    formula: str
    weights: str | None
    frequency: str | None
    strength: float
    l1_ratio: float
    standardize: bool
    robust: str | None = None
    cluster: str | None = None
    hac: int | None = None
    solver: str = "auto"
    collinear: str = "alias"


def open_table(table: object, reading: Reading | None, expected: list[str]) -> _native.Table:
    """`expected` names columns that help to find a file's header."""
    if isinstance(table, str | os.PathLike):
        table = [table]
    if isinstance(table, list | tuple):
        return _native.Table.open(list(table), reading or Reading(), expected)
    return _native.Table.from_arrow(*convert_frame(table), reading or Reading())


def warn_caller(notices: Sequence[str], depth: int = 1) -> None:
    """Raises each notice as a warning at the user's call, which is `depth` of our functions above this one."""
    for notice in notices:
        warnings.warn(notice, stacklevel=depth + 2)


class Model:
    """What predictions need. It can be saved, pickled and used from the command line."""

    def __init__(self, model: _native.Model) -> None:
        self._model = model

    def __reduce__(self) -> tuple[Callable[[bytes], "Model"], tuple[bytes]]:
        return _from_json, (self._model.to_json().encode(),)

    def __repr__(self) -> str:
        return f"Model({self.formula!r})"

    @property
    def formula(self) -> str:
        """The formula, with columns spelt as in the table."""
        return self._model.formula()

    def predict(
        self,
        table: object,
        *,
        interval: Literal["confidence", "prediction"] | None = None,
        level: float = 0.95,
        weights: str | None = None,
        scale: Scale = "formula",
        reading: Reading | None = None,
    ) -> Array:
        """A prediction for each row, NaN where an input is missing. With `interval`, columns of fit, lower, upper."""
        rows = open_table(table, reading, self._model.list_columns(False))
        values, notices = self._model.predict(rows, interval, (level, weights, scale))
        warn_caller(notices)
        return values if interval else values[:, 0].copy()

    def score(
        self,
        table: object,
        *,
        level: float = 0.95,
        weights: str | None = None,
        scale: Scale = "formula",
        reading: Reading | None = None,
    ) -> Result:
        """RMSE, MAE, R² and the coverage of prediction intervals on rows that have the response."""
        rows = open_table(table, reading, self._model.list_columns(True))
        scores = Result(self._model.score(rows, (level, weights, scale)))
        warn_caller(scores["notices"])
        return scores

    def save(self, path: str | os.PathLike[str], *, force: bool = False) -> None:
        """Writes the model's JSON, whole or not at all. Replacing a file that is no model takes `force`."""
        self._model.save(path, force)


class FittedModel(Model):
    """A model with its analysis. Saving or pickling keeps only the `Model`."""

    def __init__(self, fitted: _native.Fitted) -> None:
        super().__init__(fitted.model())
        self._fitted = fitted

    def __repr__(self) -> str:
        return repr(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    @property
    def coefficients(self) -> dict[str, float | None]:
        """The estimates by name. An aliased one is None."""
        return {line["name"]: line["estimate"] for line in self.summary()["coefficients"]}

    def summary(self, *, level: float = 0.95, test: str | None = None) -> Result:
        """The regression summary, perhaps with a joint test such as "a = b, c = 0"."""
        return Result(self._fitted.summary(level, test))

    def check(self, *, top: int = 10, plots: bool = True) -> Result:
        """The five assumptions and the `top` most influential rows. A notebook shows the plots too."""
        return Result(self._fitted.check(top, plots))

    def covariance(self) -> Array:
        """The coefficients' covariance matrix, with NaN for aliased ones."""
        return self._fitted.covariance()


def fit(
    formula: str,
    table: object,
    *,
    weights: str | None = None,
    frequency: str | None = None,
    ridge: float | None = None,
    lasso: float | None = None,
    elastic_net: float | None = None,
    l1_ratio: float | None = None,
    standardize: bool = True,
    robust: Literal["hc0", "hc1", "hc2", "hc3"] | None = None,
    cluster: str | None = None,
    hac: int | None = None,
    solver: str = "auto",
    collinear: Literal["alias", "min-norm"] = "alias",
    reading: Reading | None = None,
) -> FittedModel:
    """Fits an R formula to a pandas, polars or pyarrow table, or to files. The options are those of `leastsq fit`."""
    at_most_one(weights=weights, frequency=frequency)
    at_most_one(robust=robust, cluster=cluster, hac=hac)
    strength, ratio = penalty(ridge, lasso, elastic_net, l1_ratio)
    request = Request(
        formula, weights, frequency, strength, ratio, standardize, robust, cluster, hac, solver, collinear
    )
    fitted = _native.Fitted(open_table(table, reading, _native.list_columns(formula)), request)
    warn_caller(fitted.get_row_notices())
    return FittedModel(fitted)


def _from_json(text: bytes) -> Model:
    return Model(_native.Model(text))


def load(path: str | os.PathLike[str]) -> Model:
    """Opens a model saved here or by the command line."""
    return _from_json(Path(path).read_bytes())
