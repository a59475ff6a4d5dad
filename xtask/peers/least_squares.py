"""Python's least-squares solvers, each at its fastest."""

import numpy as np
import statsmodels.api as sm
from sklearn.linear_model import LinearRegression
from timing import Fit, arrays, report, run

x, y = arrays()


def scikit_learn() -> list[Fit]:
    model = LinearRegression().fit(x, y)
    return [(model.intercept_, model.coef_)]


def intelex() -> list[Fit]:
    from sklearnex.linear_model import LinearRegression as Accelerated

    model = Accelerated().fit(x, y)
    return [(model.intercept_, model.coef_)]


run("numpy normal equations", lambda: [(0.0, np.linalg.solve(x.T @ x, x.T @ y))])
run("numpy lstsq (SVD)", lambda: [(0.0, np.linalg.lstsq(x, y, rcond=None)[0])])
run("scikit-learn (SVD)", scikit_learn)
run("statsmodels (QR)", lambda: [(0.0, sm.OLS(y, x, hasconst=False).fit(method="qr").params)])
run("scikit-learn-intelex", intelex)
report()
