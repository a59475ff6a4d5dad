"""Drop-ins for scikit-learn's cross-validated linear models, with its folds and grids."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import MultiOutputMixin
from sklearn.model_selection import GridSearchCV, check_cv

from . import _native
from ._estimators import Linear, Ridge, total_weight
from ._native import Error
from ._settings import Array, Arrays, Settings

Split = tuple[NDArray[np.intp], NDArray[np.intp]]


class RidgeCV(MultiOutputMixin, Linear):
    """Ridge with `alpha` chosen by exact leave-one-out, or by a grid search over `cv`."""

    def __init__(
        self,
        alphas: ArrayLike = (0.1, 1.0, 10.0),
        *,
        fit_intercept: bool = True,
        scoring: object = None,
        cv: object = None,
        gcv_mode: str | None = None,
        store_cv_results: bool = False,
        alpha_per_target: bool = False,
        solver: str = "auto",
    ) -> None:
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.scoring = scoring
        self.cv = cv
        self.gcv_mode = gcv_mode
        self.store_cv_results = store_cv_results
        self.alpha_per_target = alpha_per_target
        self.solver = solver

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses `alpha_`, and refits on all rows with `solver`."""
        x, y, weights = self._validate(X, y, sample_weight)
        alphas, settings = np.ravel(self.alphas).astype(float), self._settings()
        ridge = Ridge(fit_intercept=self.fit_intercept, solver=self.solver)
        if self.cv is not None:
            if self.alpha_per_target:
                raise Error("alpha_per_target needs leave-one-out; use cv=None")
            search = GridSearchCV(ridge, {"alpha": alphas}, cv=self.cv, scoring=self.scoring, error_score="raise")
            search.set_params(refit=False).fit(x, y, sample_weight=weights)
            self.alpha_, self.best_score_ = search.best_params_["alpha"], search.best_score_
        elif self.scoring not in (None, "neg_mean_squared_error"):
            raise Error(f"leastsq does not support scoring={self.scoring!r} with leave-one-out; give cv too")
        elif len(x) == 1:
            raise Error("leave-one-out needs more than one sample; give more rows, or use Ridge")
        else:
            columns, total = y.T if y.ndim == 2 else [y], total_weight(x, weights)
            errors = np.empty((len(columns), len(alphas)))
            # A scorer takes the weighted mean. Without one, scikit-learn divides the weighted sum by the row count.
            multiplier = total / len(x) if self.scoring is None else 1.0
            for target, column in enumerate(columns):
                points = _native.cross_validate((x, column, weights), settings, [0.0], (alphas / total).tolist(), None)
                errors[target, np.argsort(-alphas)] = [error * multiplier for _, error, _ in points]
            errors = errors if self.alpha_per_target and len(columns) > 1 else errors.mean(axis=0)
            self.alpha_, self.best_score_ = alphas[np.nanargmin(errors, axis=-1)], -np.nanmin(errors, axis=-1)
            if self.alpha_per_target and y.ndim == 2:
                self.best_score_ = np.atleast_1d(self.best_score_)
        ridge.set_params(alpha=self.alpha_).fit(x, y, weights)
        self.coef_, self.intercept_, self.route_ = ridge.coef_, ridge.intercept_, ridge.route_
        return self


def _labels(splits: list[Split], n_rows: int) -> NDArray[np.uintp] | None:
    """Each row's fold, if every row is held out once and trains all the other folds."""
    labels, held_out = np.zeros(n_rows, np.uintp), np.zeros(n_rows, int)
    for fold, (train, test) in enumerate(splits):
        labels[test] = fold
        held_out[test] += 1
        if (np.bincount(np.concatenate([train, test]), minlength=n_rows) != 1).any():
            return None
    return labels if (held_out == 1).all() else None


def _split_errors(data: Arrays, settings: Settings, alphas: list[float], split: Split) -> Array:
    (x, y, weights), (train, test) = data, split
    path = _native.path((x[train], y[train], None if weights is None else weights[train]), settings, alphas)
    squares = (x[test] @ path[:, 1:].T + path[:, 0] - y[test, None]) ** 2
    errors: Array = np.average(squares, axis=0, weights=None if weights is None else weights[test])
    return errors


class ElasticNetCV(Linear):
    """The elastic net with `alpha` and `l1_ratio` chosen by cross-validation."""

    def __init__(
        self,
        *,
        l1_ratio: ArrayLike = 0.5,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: bool | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        cv: Any = None,
        copy_X: bool = True,
        verbose: int = 0,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: object = None,
        selection: str = "cyclic",
        solver: str = "auto",
    ) -> None:
        self.l1_ratio = l1_ratio
        self.eps = eps
        self.alphas = alphas
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.tol = tol
        self.cv = cv
        self.copy_X = copy_X
        self.verbose = verbose
        self.n_jobs = n_jobs
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.solver = solver

    def _errors(self, data: Arrays, ratios: list[float], splits: list[Split]) -> tuple[Array, Array]:
        """For each L1 ratio, the strengths, and the error of each on each split."""
        labels = _labels(splits, len(data[1]))
        grid: tuple[int, float] | list[float]
        if not isinstance(self.alphas, Integral):
            grid = sorted(np.ravel(self.alphas).astype(float).tolist(), reverse=True)
        elif 0 in ratios:
            raise Error("l1_ratio=0 has no automatic grid; give alphas, or use RidgeCV")
        else:
            grid = (int(self.alphas), self.eps)
        if labels is not None:
            points = _native.cross_validate(data, self._settings(1.0, 1.0), ratios, grid, labels)
            alphas = np.reshape([point[0] for point in points], (len(ratios), -1))
            return alphas, np.reshape([point[2] for point in points], (*alphas.shape, -1))
        settings = [self._settings(1.0, ratio) for ratio in ratios]
        grids = [grid if isinstance(grid, list) else _native.lambdas(data, own, *grid) for own in settings]
        errors = [[_split_errors(data, *pair, split) for split in splits] for pair in zip(settings, grids, strict=True)]
        return np.array(grids), np.transpose(errors, (0, 2, 1))

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Chooses the penalty from exact paths, and refits on all rows with `solver`."""
        data, ratios = self._validate(X, y, sample_weight), np.ravel(self.l1_ratio).astype(float)
        splits = [(np.asarray(train), np.asarray(test)) for train, test in check_cv(self.cv).split(*data[:2])]
        alphas, errors = self._errors(data, ratios.tolist(), splits)
        best = np.unravel_index(errors.mean(axis=2).argmin(), alphas.shape)
        self.alpha_, self.mse_path_ = alphas[best], np.squeeze(errors)
        self.alphas_ = alphas if isinstance(self.alphas, Integral) and len(ratios) > 1 else alphas[0]
        if not isinstance(self, LassoCV):
            self.l1_ratio_ = ratios[best[0]]
        fits = [_native.fit_arrays(data, self._settings(float(self.alpha_), ratios[best[0]]))]
        self._adopt_iterations(fits)
        return self._adopt(fits, False)


class LassoCV(ElasticNetCV):
    """The lasso with `alpha` chosen by cross-validation."""

    def __init__(
        self,
        *,
        eps: float = 1e-3,
        alphas: ArrayLike = 100,
        fit_intercept: bool = True,
        precompute: bool | str = "auto",
        max_iter: int = 1000,
        tol: float = 1e-4,
        copy_X: bool = True,
        cv: Any = None,
        verbose: bool = False,
        n_jobs: int | None = None,
        positive: bool = False,
        random_state: object = None,
        selection: str = "cyclic",
        solver: str = "auto",
    ) -> None:
        super().__init__(
            l1_ratio=1.0,
            eps=eps,
            alphas=alphas,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            tol=tol,
            cv=cv,
            copy_X=copy_X,
            verbose=verbose,
            n_jobs=n_jobs,
            positive=positive,
            random_state=random_state,
            selection=selection,
            solver=solver,
        )
