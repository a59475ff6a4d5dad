"""Each feature through the Python package and its usual peer. A result is named FEATURE/CONTESTANT."""

import gzip
import io
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import leastsq
import matplotlib.figure
import numpy as np
import pandas as pd
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn import linear_model
from threadpoolctl import threadpool_limits
from timing import JOB, Fit, arrays, report, run

x, y = arrays()
files = Path(JOB["files"])
table = pd.read_csv(files / "table.csv")
weights, clusters = table["w"].to_numpy(float), table["c"].to_numpy()
formula: str = JOB["formula"]
threads: int | None = JOB["threads"]
Work = Callable[[], object]


def estimators(name: str, solver: str = "auto", weighted: bool = False, **settings: Any) -> tuple[Work, Work]:
    given = weights if weighted else None
    ours, theirs = getattr(leastsq, name)(solver=solver, **settings), getattr(linear_model, name)(**settings)
    return lambda: ours.fit(x, y, given), lambda: theirs.fit(x, y, given)


def iterative(solver: str, peer: Any) -> tuple[Work, Work]:
    """A loose `tol` leaves the solver its own, as in Rust."""
    ours = leastsq.LinearRegression(solver=solver, tol=1.0)
    return lambda: ours.fit(x, y), lambda: peer.fit(x, y)


def ols(**settings: Any) -> Any:
    fit = smf.ols(formula, table).fit(**settings)
    _ = fit.pvalues, fit.conf_int(), fit.f_pvalue
    return fit


def checks() -> Any:
    fit = ols()
    sm.stats.linear_reset(fit, power=3, use_f=True)
    sm.stats.acorr_breusch_godfrey(fit, nlags=1)
    sm.stats.het_breuschpagan(fit.resid, fit.model.exog)
    return fit, fit.get_influence().cooks_distance


def plots() -> None:
    fit, (distances, _) = checks()
    residuals = fit.resid.to_numpy()
    figure = matplotlib.figure.Figure()
    values = [residuals, np.sort(residuals), np.sqrt(np.abs(residuals)), distances]
    for axes, heights in zip(figure.subplots(4), values, strict=True):
        axes.plot(fit.fittedvalues, heights, ".")
    figure.savefig(io.BytesIO(), format="png")


def predictions(interval: bool) -> tuple[Work, Work]:
    ours, theirs = leastsq.fit(formula, table), ols()
    if interval:
        return lambda: ours.predict(table, interval="prediction"), lambda: theirs.get_prediction(table).conf_int(True)
    return lambda: ours.predict(table), lambda: theirs.predict(table)


def summary(**settings: Any) -> Work:
    return lambda: leastsq.fit(formula, table, **settings).summary()


def of_file(name: str, read: Callable[[Path], pd.DataFrame], write: Work) -> tuple[Work, Work]:
    write()
    return lambda: leastsq.fit(formula, files / name).summary(), lambda: smf.ols(formula, read(files / name)).fit().bse


def compress() -> None:
    (files / "table.csv.gz").write_bytes(gzip.compress((files / "table.csv").read_bytes(), 1))


EXACT = ["auto", "normal", "qr", "svd", "cd", "linfa"]
averaged = linear_model.SGDRegressor(penalty=None, average=True, tol=1e-4)
FEATURES: dict[str, Callable[[], tuple[Work | None, Work]]] = {
    **{name: lambda name=name: estimators("LinearRegression", name) for name in EXACT},
    "lsqr": lambda: iterative("lsqr", linear_model.Ridge(0, solver="lsqr", tol=1e-8)),
    "gd": lambda: iterative("gd", averaged),
    "sgd": lambda: iterative("sgd", averaged),
    "minibatch": lambda: iterative("minibatch", averaged),
    "svrg": lambda: iterative("svrg", linear_model.Ridge(1e-9, solver="sag", tol=1e-5)),
    "weights": lambda: estimators("LinearRegression", weighted=True),
    "ridge": lambda: estimators("Ridge", alpha=0.05 * len(y)),
    "lasso": lambda: estimators("Lasso", alpha=0.05),
    "elastic net": lambda: estimators("ElasticNet", alpha=0.05),
    "cv": lambda: estimators("LassoCV", cv=10),
    "leave-one-out": lambda: estimators("RidgeCV", alphas=np.logspace(-2, 6, 100)),
    "summary": lambda: (summary(), ols),
    "hc3": lambda: (summary(robust="hc3"), lambda: ols(cov_type="HC3")),
    "cluster": lambda: (summary(cluster="c"), lambda: ols(cov_type="cluster", cov_kwds={"groups": clusters})),
    "hac": lambda: (summary(hac=5), lambda: ols(cov_type="HAC", cov_kwds={"maxlags": 5})),
    "anova": lambda: (None, lambda: sm.stats.anova_lm(ols(), typ=2)),
    "check": lambda: (lambda: leastsq.fit(formula, table).check(plots=False), checks),
    "report": lambda: (lambda: leastsq.fit(formula, table).check()._repr_html_(), plots),
    "predict": lambda: predictions(False),
    "intervals": lambda: predictions(True),
    "gzip": lambda: of_file("table.csv.gz", pd.read_csv, compress),
    "parquet": lambda: of_file("table.parquet", pd.read_parquet, lambda: table.to_parquet(files / "table.parquet")),
}


def unscored(work: Work) -> Callable[[], list[Fit]]:
    def call() -> list[Fit]:
        work()
        return []

    return call


if threads:
    os.environ["RAYON_NUM_THREADS"] = str(threads)
with threadpool_limits(threads):
    run("reading/peer", unscored(lambda: pd.read_csv(files / "table.csv")))
    for feature in JOB["features"]:
        for contestant, work in zip(["Python", "peer"], FEATURES[feature](), strict=True):
            if work:
                run(f"{feature}/{contestant}", unscored(work))
report()
