"""Drop-ins for scikit-learn's linear models on dense data, with its penalty conventions."""

from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from . import _native
from ._native import Error
from ._settings import Array, Settings, check_unmasked, floats

Found = dict[str, Any]


def _is_plain(array: Any, dimensions: tuple[int, ...]) -> bool:
    return type(array) is np.ndarray and array.dtype == np.float64 and array.ndim in dimensions and array.flags.aligned


class Linear(RegressorMixin, BaseEstimator):
    """What all the estimators share."""

    fit_intercept: bool
    # For each parameter that we honour only in part, the values that we do.
    _supported: ClassVar[dict[str, tuple[object, ...]]] = {
        "fit_intercept": (True, False),
        "positive": (False,),
        "selection": ("cyclic",),
        "precompute": (False, True, "auto"),
        "verbose": (0,),
        "gcv_mode": (None, "auto"),
        "store_cv_results": (False,),
    }

    def _settings(self, strength: float = 0.0, l1_ratio: float = 0.0) -> Settings:
        given = vars(self)
        for name, allowed in self._supported.items():
            if name in given and (isinstance(given[name], np.ndarray) or given[name] not in allowed):
                raise Error(f"leastsq does not support {name}={given[name]!r}; use {' or '.join(map(repr, allowed))}")
        solver, state, jobs = given.get("solver", "auto"), given.get("random_state"), given.get("n_jobs")
        seed = state if state is None or isinstance(state, Integral) else check_random_state(state).randint(2**31)
        return Settings(
            bool(self.fit_intercept),
            strength,
            l1_ratio,
            solver="direct" if solver == "cholesky" else solver,
            epochs=given.get("max_iter"),
            tolerance=given.get("tol") or None,
            seed=None if seed is None else int(seed),
            threads=jobs if jobs is not None and jobs >= 0 else None,
        )

    def _validate(self, X: ArrayLike, y: ArrayLike, weights: ArrayLike | None) -> tuple[Array, Array, Array | None]:
        """Values that are not finite are left for the fit to find, which spares a pass."""
        several = isinstance(self, MultiOutputMixin)
        x, targets = (X, y) if _is_plain(X, (2,)) and _is_plain(y, (1, 2) if several else (1,)) else (None, None)
        if isinstance(x, np.ndarray) and isinstance(targets, np.ndarray) and x.size and targets.size:
            self.n_features_in_ = x.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        else:
            check_unmasked(X=X, y=y)
            checks = {"dtype": np.float64, "ensure_all_finite": False, "y_numeric": True, "multi_output": several}
            x, targets = validate_data(self, X, y, **checks)
            x, targets = floats("X", x, 2), floats("y", targets, targets.ndim)
        if weights is not None:
            check_unmasked(sample_weight=weights)
            given = np.full(len(x), weights) if np.isscalar(weights) else weights
            weights = floats("sample_weight", check_array(given, ensure_2d=False, input_name="sample_weight"), 1)
            if not weights.any():
                raise Error("every sample_weight is zero; give at least one row a positive weight")
        return x, targets, weights

    def _adopt(self, fits: list[Found], y_is_matrix: bool) -> Self:
        """Sets the fitted attributes, in scikit-learn's shapes."""
        self.coef_: Array = np.array([fit["coefficients"] for fit in fits]) if fits[1:] else fits[0]["coefficients"]
        intercepts = np.array([fit["intercept"] for fit in fits])
        self.intercept_ = (intercepts if y_is_matrix else intercepts[0]) if self.fit_intercept else 0.0
        self.route_: str = fits[0]["route"]
        return self

    def _adopt_iterations(self, fits: list[Found]) -> None:
        epochs, gaps = [max(1, fit["epochs"]) for fit in fits], np.array([fit["gap"] for fit in fits])
        self.n_iter_: ArrayLike = epochs if fits[1:] else epochs[0]
        self.dual_gap_: float | Array = gaps if fits[1:] else gaps[0]

    def predict(self, X: ArrayLike) -> Array:
        """The prediction for each row."""
        check_is_fitted(self)
        check_unmasked(X=X)
        predictions: Array = validate_data(self, X, reset=False, dtype=np.float64) @ self.coef_.T + self.intercept_
        return predictions


class Single(MultiOutputMixin, Linear):
    """An estimator that is one fit for each column of y."""

    # Whether `alpha` weighs against the sum of the squared errors, and not their mean.
    _per_weight: ClassVar[bool] = False

    def _target_settings(self, target: int, n_targets: int, n_features: int) -> Settings:
        return self._settings()

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Fits it. Aligned float64 arrays are not copied, and never changed."""
        x, y, weights = self._validate(X, y, sample_weight)
        columns, fits = y.T if y.ndim == 2 else [y], []
        for target, column in enumerate(columns):
            settings = self._target_settings(target, len(columns), x.shape[1])
            if self._per_weight:
                settings = settings._replace(strength=settings.strength / total_weight(x, weights))
            fits.append(_native.fit_arrays((x, column, weights), settings))
        return self._adopt(fits, y.ndim == 2)


def total_weight(x: Array, weights: Array | None) -> float:
    """Never zero or less: the fit itself says what is wrong with such weights."""
    return len(x) if weights is None or weights.sum() <= 0 else float(weights.sum())


class LinearRegression(Single):
    """Least squares, with the solution of least norm on short rank."""

    def __init__(
        self,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        tol: float = 1e-6,
        n_jobs: int | None = None,
        positive: bool = False,
        solver: str = "auto",
    ) -> None:
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.tol = tol
        self.n_jobs = n_jobs
        self.positive = positive
        self.solver = solver

    def _adopt(self, fits: list[Found], y_is_matrix: bool) -> Self:
        super()._adopt(fits, y_is_matrix)
        first = fits[0]
        self.coef_ = np.atleast_2d(self.coef_) if y_is_matrix else self.coef_
        self.rank_ = None if first["rank"] is None else first["rank"] - bool(self.fit_intercept)
        self._root, self._n_singular = first["root"], min(first["n_rows"], len(first["coefficients"]))
        return self

    @property
    def singular_(self) -> Array:
        """The singular values of the centred X, computed when asked for from a small matrix that shares them."""
        if getattr(self, "_root", None) is None:
            raise AttributeError("singular_ needs a fit by the solver auto, direct, qr or svd")
        values = np.linalg.svd(self._root, compute_uv=False) if self._root.size else np.zeros(0)
        padded: Array = np.pad(values, (0, self._n_singular))[: self._n_singular]
        return padded


class Ridge(Single):
    """Minimises `|y - Xw|^2 + alpha |w|^2`."""

    _per_weight = True

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: object = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _target_settings(self, target: int, n_targets: int, n_features: int) -> Settings:
        alphas = np.ravel(self.alpha)
        if len(alphas) not in (1, n_targets):
            raise Error(f"alpha has {len(alphas)} values for {n_targets} targets; give one, or one for each")
        return self._settings(float(alphas[target % len(alphas)]))

    def _adopt(self, fits: list[Found], y_is_matrix: bool) -> Self:
        self.n_iter_ = np.array([max(1, fit["epochs"]) for fit in fits])
        self.solver_ = "direct" if self.solver in ("auto", "cholesky") else self.solver.partition(":")[0]
        return super()._adopt(fits, y_is_matrix)


class ElasticNet(Single):
    """Minimises `|y - Xw|^2 / (2 n) + alpha (l1_ratio |w|_1 + (1 - l1_ratio) |w|^2 / 2)`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: object = None,
        selection: str = "cyclic",
        solver: str = "auto",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.solver = solver

    def _target_settings(self, target: int, n_targets: int, n_features: int) -> Settings:
        earlier = np.atleast_2d(self.coef_) if self.warm_start and hasattr(self, "coef_") else np.zeros((0, 0))
        if earlier.shape != (n_targets, n_features):
            return self._settings(self.alpha, self.l1_ratio)
        intercept = float(np.broadcast_to(self.intercept_, n_targets)[target])
        return self._settings(self.alpha, self.l1_ratio)._replace(start=(intercept, earlier[target].tolist()))

    def _adopt(self, fits: list[Found], y_is_matrix: bool) -> Self:
        self._adopt_iterations(fits)
        return super()._adopt(fits, y_is_matrix)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix."""
        from scipy.sparse import csr_matrix

        return csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """Minimises `|y - Xw|^2 / (2 n) + alpha |w|_1`."""

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: bool = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: object = None,
        selection: str = "cyclic",
        solver: str = "auto",
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            solver=solver,
        )
