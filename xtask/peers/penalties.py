"""Penalised solvers. Each runs at the loosest tolerance that meets the duality gap, found off the clock."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
from sklearn import linear_model
from sklearn.model_selection import KFold
from timing import JOB, Array, Fit, arrays, median, once, record, report, run

x, y = arrays()
rows, columns = x.shape
kind, lambdas = JOB["kind"], np.array(JOB["lambdas"])
# The columns are centred, so the intercept is the mean of y, and no peer need spend time on it.
mean, centred = float(y.mean()), y - y.mean()


def worst_gap(slopes: Array) -> float:
    """Of the lasso, for a row of slopes at each lambda."""
    residuals = centred[:, None] - x @ slopes.T
    squares = (residuals**2).sum(axis=0)
    primal = squares / 2 + rows * lambdas * np.abs(slopes).sum(axis=1)
    scale = np.minimum(1, rows * lambdas / np.abs(x.T @ residuals).max(axis=0))
    return float((1 - (scale * (centred @ residuals) - scale**2 * squares / 2) / primal).max())


def tune(solve: Callable[[float], Array], first: float) -> tuple[float, str]:
    for tolerance in first * 0.1 ** np.arange(9):
        seconds, slopes = once(lambda tolerance=tolerance: solve(tolerance))  # type: ignore[misc]
        if worst_gap(slopes) <= JOB["gap"]:
            return tolerance, f"tolerance {tolerance:.0e}"
        if seconds > 4:
            break
    return tolerance, f"tolerance {tolerance:.0e}, not yet at the gap"


def lasso(name: str, solve: Callable[[float], Array], first: float) -> None:
    tolerance, note = tune(solve, first)
    run(name, lambda: [(mean, slopes) for slopes in solve(tolerance)], note)


def scikit_learn(tolerance: float) -> Array:
    found = linear_model.lasso_path(x, centred, alphas=lambdas, tol=tolerance, max_iter=100_000, copy_X=False)
    return np.asarray(found[1].T)


def celer(tolerance: float) -> Array:
    from celer import celer_path

    return np.asarray(celer_path(x, centred, "lasso", alphas=lambdas, tol=tolerance, max_iter=100)[1].T)


def adelie(tolerance: float) -> Array:
    import adelie as ad

    settings = {"lmda_path": lambdas, "tol": tolerance, "intercept": False, "early_exit": False, "progress_bar": False}
    if rows > columns:
        state = ad.gaussian_cov(np.asfortranarray(x.T @ x / rows), x.T @ centred / rows, **drop(settings, "intercept"))
    else:
        state = ad.grpnet(x, ad.glm.gaussian(centred), n_threads=2, **settings)
    return np.asarray(state.betas.toarray())


def drop(settings: dict[str, object], key: str) -> dict[str, object]:
    return {name: value for name, value in settings.items() if name != key}


def glmnet(tolerance: float, folds: int = 0) -> tuple[float, Array]:
    folder = Path(JOB["data"]["folder"])
    lambdas.tofile(folder / "lambdas")
    arguments = [str(value) for value in [Path(__file__).with_name("glmnet.R"), folder, rows, tolerance, folds]]
    seconds = subprocess.run(["Rscript", *arguments], capture_output=True, check=True, text=True).stdout
    return float(seconds), np.fromfile(folder / "slopes").reshape(-1, columns)


def run_glmnet(folds: int) -> None:
    if (
        not shutil.which("Rscript")
        or subprocess.run(["Rscript", "-e", "library(glmnet)"], capture_output=True).returncode
    ):
        return record("glmnet", None, note="not installed")
    for tolerance in [1e-10, 1e-12, 1e-14, 1e-16, 1e-18]:
        seconds, slopes = glmnet(tolerance)
        if worst_gap(slopes) <= JOB["gap"] or seconds > 5:
            break
    if folds:
        seconds, slopes = glmnet(tolerance, folds)
    missed = "" if worst_gap(slopes) <= JOB["gap"] else ", not yet at the gap"
    return record("glmnet", seconds, [(mean, row) for row in slopes], f"tolerance {tolerance:.0e}{missed}")


def ridge() -> list[Fit]:
    model = linear_model.Ridge(alpha=rows * lambdas[0], fit_intercept=False, copy_X=False).fit(x, centred)
    return [(mean, model.coef_)]


if kind == "one ridge":
    run("scikit-learn", ridge)
elif kind == "leave-one-out ridge":
    record("scikit-learn", median(lambda: linear_model.RidgeCV(alphas=rows * lambdas).fit(x, y))[0])
elif kind == "one lasso on spectra":
    lars = linear_model.LassoLars(alpha=lambdas[0], fit_intercept=False, fit_path=False)
    run("scikit-learn LARS", lambda: [(mean, np.ravel(lars.fit(x, centred).coef_))])
elif kind == "5-fold lasso on spectra":
    record("scikit-learn LARS", median(lambda: linear_model.LassoLarsCV(cv=KFold(5)).fit(x, y))[0])
elif kind == "10-fold lasso":
    tolerance, note = tune(scikit_learn, 1e-5)
    search = linear_model.LassoCV(alphas=lambdas, cv=KFold(10), tol=tolerance, max_iter=100_000, n_jobs=-1)
    record("scikit-learn", median(lambda: search.fit(x, y))[0], note=note)
    run_glmnet(10)
else:
    lasso("scikit-learn", scikit_learn, 1e-5)
    lasso("celer", celer, 1e-4)
    lasso("adelie", adelie, 1e-10)
    run_glmnet(0)
report()
