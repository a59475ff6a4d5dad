"""statsmodels' analysis. The constant column is added off the clock."""

import numpy as np
import statsmodels.api as sm
from scipy import stats
from statsmodels.stats import diagnostic, stattools
from timing import JOB, Fit, arrays, report, run

features, y = arrays()
x = sm.add_constant(features)


def summary(errors: str) -> list[Fit]:
    fit = sm.OLS(y, x, hasconst=True).fit(cov_type=errors)
    _ = fit.bse, fit.pvalues, fit.conf_int(), fit.rsquared_adj, fit.f_pvalue, fit.aic, fit.bic
    return []


def checks() -> list[Fit]:
    fit = sm.OLS(y, x, hasconst=True).fit()
    diagnostic.linear_reset(fit, power=3, use_f=True)
    stattools.durbin_watson(fit.resid)
    diagnostic.acorr_breusch_godfrey(fit, nlags=1)
    diagnostic.het_breuschpagan(fit.resid, x)
    # leastsq skips White's test past 500 columns too.
    if x.shape[1] <= 31:
        diagnostic.het_white(fit.resid, x)
    stattools.jarque_bera(fit.resid)
    stats.anderson(fit.resid)
    # One inverse gives every VIF, where statsmodels' own function would fit a regression for each.
    np.linalg.inv(np.corrcoef(features, rowvar=False))
    _ = fit.get_influence().cooks_distance
    return []


run(
    "statsmodels",
    {"summary": lambda: summary("nonrobust"), "HC3": lambda: summary("HC3"), "checks": checks}[JOB["kind"]],
)
report()
