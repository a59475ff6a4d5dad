"""scikit-learn's iterative solvers. Each is given the least work that reaches the target, found off the clock."""

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.linear_model import Ridge, SGDRegressor
from timing import JOB, arrays, median, once, record, report

x, y = arrays()
# A search gives up on a setting after this many seconds of epochs.
PATIENCE = 25


def excess(model: RegressorMixin) -> float:
    loss = np.mean((y - x @ model.coef_ - model.intercept_) ** 2) / 2
    return float(loss / JOB["objective"] - 1)


def finish(name: str, model: RegressorMixin, note: str) -> None:
    seconds, _ = median(lambda: model.fit(x, y))
    reached = "" if excess(model) <= JOB["target"] else ", missed the target"
    record(name, seconds, [(float(np.ravel(model.intercept_)[0]), model.coef_)], note + reached)


def best_sgd() -> None:
    """Tries steps and starts of averaging, with doubling epochs, and keeps the setting that needs the fewest."""
    rows, columns = x.shape
    best: tuple[int, float, SGDRegressor] | None = None
    steps = [0.5 / columns, 0.15 / columns, 0.05 / columns]
    for epochs in [1, 2, 4, 8, 16, 24, 32, 48]:
        for step in steps:
            start = max(rows * epochs // 4, 2) if epochs > 1 else rows // 50
            model = SGDRegressor(
                penalty=None, learning_rate="constant", eta0=step, average=start, max_iter=epochs, tol=None
            )
            seconds, _ = once(lambda model=model: model.fit(x, y))  # type: ignore[misc]
            if best is None or excess(model) < best[1]:
                best = (epochs, excess(model), model)
        if best is not None and (best[1] <= JOB["target"] or seconds > PATIENCE):
            break
    assert best is not None
    finish("SGDRegressor, averaged", best[2], f"{best[0]} epochs at step {best[2].eta0:.0e}")


def krylov(solver: str) -> None:
    for tolerance in [1e-5, 3e-6, 1e-6, 3e-7, 1e-7, 3e-8, 1e-8, 1e-9]:
        model = Ridge(alpha=0, solver=solver, tol=tolerance)
        if excess(model.fit(x, y)) <= JOB["target"]:
            break
    finish(f"Ridge, {solver}", model, f"tol {tolerance:.0e}")


if JOB["kind"] == "sgd":
    best_sgd()
else:
    krylov("lsqr")
    krylov("sparse_cg")
    for name in ["sag", "saga"]:
        # Five epochs already take longer than the Krylov methods need in all.
        finish(f"Ridge, {name}", Ridge(alpha=0, solver=name, tol=0, max_iter=5), "5 epochs")
report()
