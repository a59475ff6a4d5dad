"""The estimators against scikit-learn's checks and scikit-learn's answers."""

import pickle

import leastsq
import numpy as np
import pandas as pd
import pytest
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

NAMES = ["LinearRegression", "Ridge", "Lasso", "ElasticNet", "RidgeCV", "LassoCV", "ElasticNetCV"]
TIGHT = {"tol": 1e-13, "max_iter": 1_000_000}


@parametrize_with_checks([getattr(leastsq, name)() for name in NAMES])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def table(kind):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(20, 70) if kind == "wide" else (90, 6)) + 2
    if kind == "collinear":
        x[:, 3] = x[:, 0] + 3 * x[:, 1]  # A multiple of 2 would leave the lasso a tie between answers.
    y = x[:, :3] @ rng.normal(size=(3, 2)) + rng.normal(size=(len(x), 2))
    return x, {"several": y, "column": y[:, :1]}.get(kind, y[:, 0]), rng.uniform(0.2, 3, len(x))


def assert_alike(ours, theirs, x, attributes):
    for name in ["coef_", "intercept_", "n_features_in_", *attributes]:
        found, wanted = getattr(ours, name), getattr(theirs, name)
        assert np.shape(found) == np.shape(wanted), name
        np.testing.assert_allclose(found, wanted, rtol=1e-6, atol=1e-7, err_msg=name)
    np.testing.assert_allclose(ours.predict(x[::-1] + 1), theirs.predict(x[::-1] + 1), atol=1e-6, strict=True)


@pytest.mark.parametrize("kind", ["tall", "wide", "collinear", "several", "column"])
@pytest.mark.parametrize("plain", [True, False])
@pytest.mark.parametrize(
    ("name", "settings", "attributes"),
    [
        ("LinearRegression", {}, ["rank_", "singular_"]),
        ("Ridge", {"alpha": 3.0}, []),
        ("Lasso", {"alpha": 0.05, **TIGHT}, []),
        ("ElasticNet", {"alpha": 0.05, "l1_ratio": 0.3, **TIGHT}, []),
        ("RidgeCV", {"alphas": [30, 0.1, 3]}, ["alpha_", "best_score_"]),
        ("RidgeCV", {"alpha_per_target": True}, ["alpha_", "best_score_"]),
        ("RidgeCV", {"cv": 3}, ["alpha_", "best_score_"]),
    ],
)
def test_answers_are_scikit_learns(name, settings, attributes, kind, plain):
    x, y, weights = table(kind)
    ours, theirs = (
        getattr(module, name)(fit_intercept=plain, **settings).fit(x, y, sample_weight=None if plain else weights)
        for module in (leastsq, linear_model)
    )
    assert_alike(ours, theirs, x, attributes)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("twins", [False, True])
@pytest.mark.parametrize("plain", [True, False])
def test_far_more_columns_than_rows_give_scikit_learns_answer(plain, twins, intercept):
    rng = np.random.default_rng(0)
    x, y = rng.normal(5, 1, (20, 300)) * rng.uniform(0.1, 30, 300), rng.normal(size=20)
    x[1], x[:, 9] = x[0 if twins else 1], 4.0
    weights = np.append(rng.uniform(0.5, 2, 19), 0)
    ours, theirs = (
        module.LinearRegression(fit_intercept=intercept).fit(x, y, sample_weight=None if plain else weights)
        for module in (leastsq, linear_model)
    )
    assert_alike(ours, theirs, x, ["rank_", "singular_"])


@pytest.mark.parametrize("kind", ["tall", "wide"])
@pytest.mark.parametrize("cv", [None, TimeSeriesSplit(3)])
@pytest.mark.parametrize(("name", "settings"), [("LassoCV", {}), ("ElasticNetCV", {"l1_ratio": [0.4, 0.9]})])
def test_folds_and_grids_are_scikit_learns(name, settings, cv, kind):
    x, y, weights = table(kind)
    ours, theirs = (
        getattr(module, name)(alphas=12, eps=0.02, cv=cv, **settings, **TIGHT).fit(x, y, sample_weight=weights)
        for module in (leastsq, linear_model)
    )
    assert_alike(ours, theirs, x, ["alpha_", "alphas_", "mse_path_"])


def test_pipelines_grid_search_pickles_and_feature_names():
    x, y, _ = table("tall")
    frame = pd.DataFrame(x, columns=list("abcdef"))
    ours, theirs = (
        GridSearchCV(make_pipeline(StandardScaler(), module.Ridge()), {"ridge__alpha": [0.1, 10, 100]}).fit(frame, y)
        for module in (leastsq, linear_model)
    )
    np.testing.assert_allclose(pickle.loads(pickle.dumps(ours)).predict(frame), theirs.predict(frame))
    assert list(leastsq.Lasso().fit(frame, y).feature_names_in_) == list("abcdef")


def test_our_solvers_and_their_errors():
    x, y, _ = table("tall")
    wanted = linear_model.LinearRegression().fit(x, y).coef_
    found = leastsq.LinearRegression(solver="svrg:batch_size=16,tolerance=1e-16").fit(x, y)
    np.testing.assert_allclose(found.coef_, wanted, atol=1e-7)
    with pytest.raises(leastsq.ConvergenceError, match="diverged"):
        leastsq.LinearRegression(solver="gd:learning_rate=5").fit(x, y)


@pytest.mark.parametrize(
    "estimator",
    [
        leastsq.LinearRegression(positive=True),
        leastsq.Ridge(solver="saga"),
        leastsq.Ridge(alpha=-1),
        leastsq.Lasso(selection="random"),
        leastsq.Lasso(precompute=np.eye(6)),
        leastsq.RidgeCV(scoring="r2"),
        leastsq.RidgeCV(store_cv_results=True),
        leastsq.LassoCV(verbose=True),
    ],
)
def test_what_is_not_supported_raises(estimator):
    with pytest.raises(leastsq.Error):
        estimator.fit(*table("tall"))


def test_a_weighted_leave_one_out_score_is_scikit_learns():
    x, y, weights = table("tall")
    actual, expected = (
        module.RidgeCV(scoring="neg_mean_squared_error").fit(x, y, 10 * weights) for module in (leastsq, linear_model)
    )
    assert_alike(actual, expected, x, ["alpha_", "best_score_"])


def test_constant_wide_data_predicts_the_mean():
    model = leastsq.RidgeCV().fit(np.ones((40, 200)), np.arange(40.0))
    assert not model.coef_.any()
    assert model.intercept_ == 19.5


def test_float32_fractions_that_sum_to_one_get_the_least_norm_answer():
    fractions = np.random.default_rng(0).dirichlet([1, 1, 1], 500)
    model = leastsq.LinearRegression().fit(fractions.astype(np.float32), fractions @ [1, 2, 3])
    np.testing.assert_allclose([model.intercept_, *model.coef_], [2, -1, 0, 1], atol=1e-6)


@pytest.mark.parametrize("alpha", [1e-1, 1e-3, 1e-4])
def test_the_default_lasso_solves_smooth_spectra(alpha):
    rng = np.random.default_rng(0)
    amounts = rng.normal(size=(215, 12))
    bands = np.exp(-(((np.linspace(0, 1, 100) - rng.random((12, 1))) * 4) ** 2))
    x = StandardScaler().fit_transform((amounts * 0.6 ** np.arange(12)) @ bands + 1e-5 * rng.normal(size=(215, 100)))
    y = amounts[:, :8].sum(axis=1)
    model = leastsq.Lasso(alpha).fit(x, y)
    gradient, is_active = x.T @ (y - model.predict(x)) / len(y) / alpha, model.coef_ != 0
    assert np.abs(gradient).max() < 1 + 1e-6
    np.testing.assert_allclose(gradient[is_active], np.sign(model.coef_[is_active]), atol=1e-6)
