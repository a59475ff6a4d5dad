"""Linear regression with every digit the data allows, at the speed of the normal equations."""

from importlib import import_module
from typing import TYPE_CHECKING

from ._compare import compare
from ._formulas import FittedModel, Model, Reading, fit, load
from ._native import VERSION as __version__
from ._native import ConvergenceError, Error
from ._result import Result

if TYPE_CHECKING:
    from . import dask as dask
    from ._cv import ElasticNetCV, LassoCV, RidgeCV
    from ._estimators import ElasticNet, Lasso, LinearRegression, Ridge

__all__ = [
    "ConvergenceError",
    "ElasticNet",
    "ElasticNetCV",
    "Error",
    "FittedModel",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "Model",
    "Reading",
    "Result",
    "Ridge",
    "RidgeCV",
    "__version__",
    "compare",
    "fit",
    "load",
]


def __getattr__(name: str) -> object:
    """scikit-learn and Dask take a second to import, so they wait until something needs them."""
    if name == "dask":
        return import_module(".dask", __name__)
    if name in __all__:
        return getattr(import_module("._cv" if name.endswith("CV") else "._estimators", __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
