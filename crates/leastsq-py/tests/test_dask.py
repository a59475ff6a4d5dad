"""Fits on a real cluster of two worker processes on loopback."""

import os
import signal
from pathlib import Path

import dask
import dask.array as da
import dask.dataframe as dd
import leastsq
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

PENGUINS = Path(__file__).parents[3] / "examples/penguins.csv"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(6000, 5)) + np.array([0, 0, 0, 50, 1.7e9])
Y = (X - X.mean(axis=0)) @ [1, -2, 3, 4, 5] + RNG.normal(size=6000)
WEIGHTS = RNG.uniform(0.5, 2, 6000)
CHUNKS = ((0, *[300] * 20, 0), (2, 3))


@pytest.fixture(scope="module", autouse=True)
def client():
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        yield client


def assert_same_fit(found, wanted):
    np.testing.assert_allclose([found.intercept_, *found.coef_], [wanted.intercept_, *wanted.coef_], rtol=1e-13)


@pytest.mark.parametrize("estimator", [leastsq.LinearRegression(), leastsq.Ridge(50), leastsq.Lasso(0.3)])
def test_arrays_match_one_machine(estimator):
    found = leastsq.dask.fit(da.from_array(X, CHUNKS), da.from_array(Y, 1000), estimator, WEIGHTS)
    assert_same_fit(found, estimator.fit(X, Y, WEIGHTS))
    assert (found.std_errors_ is None) == (not isinstance(estimator, leastsq.LinearRegression))


def test_standard_errors_match_the_textbook():
    found, centred = leastsq.dask.fit(da.from_array(X, CHUNKS), Y), X - X.mean(axis=0)
    variance = np.linalg.lstsq(centred, Y - Y.mean(), rcond=None)[1][0] / (6000 - 6)
    np.testing.assert_allclose(found.std_errors_, np.sqrt(variance * np.diag(np.linalg.inv(centred.T @ centred))))


def test_a_worker_that_is_killed_midway_changes_nothing(tmp_path):
    marker = tmp_path / "killed"

    def kill_once(block, block_id=None):
        if block_id == (11, 0) and not marker.exists():
            marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return block

    x = da.from_array(X, CHUNKS).map_blocks(kill_once, dtype=float, meta=X[:0])
    assert_same_fit(leastsq.dask.fit(x, Y), leastsq.LinearRegression().fit(X, Y))
    assert marker.exists()


def test_levels_agree_across_partitions():
    # The table is sorted by species, so no partition sees them all, and the filter empties some.
    table, formula = pd.read_csv(PENGUINS), "body_mass_g ~ poly(flipper_length_mm, 2) + species * sex + factor(year)"
    frame = dd.from_pandas(table, npartitions=20)
    found = leastsq.dask.fit(formula, frame[frame.island != "Torgersen"]).summary()
    wanted = leastsq.fit(formula, table[table.island != "Torgersen"]).summary()
    for key in ["estimate", "std_error"]:
        values = [[line[key] for line in summary["coefficients"]] for summary in (found, wanted)]
        np.testing.assert_allclose(*values, rtol=1e-13)
    assert (found["n_rows"], found["n_dropped"]) == (wanted["n_rows"], wanted["n_dropped"])


def test_a_summary_does_not_grow_with_its_rows():
    few, many = (len(leastsq.dask._summarize(X[:rows], Y[:rows])) for rows in (60, 6000))
    assert many < 1.2 * few


def join_tables():
    table = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "key": np.arange(6000) % 50, "y": 2 * X[:, 0] - X[:, 1]})
    other = dd.from_pandas(pd.DataFrame({"key": np.arange(50), "z": 1.0}), npartitions=4)
    return dd.from_pandas(table, npartitions=4).merge(other, on="key")


@pytest.mark.parametrize("settings", [{"scheduler": "threads", "dataframe.shuffle.method": "disk"}, {}])
def test_rows_stay_paired_after_a_merge_or_a_sort(settings):
    with dask.config.set(settings):
        for frame in [join_tables(), join_tables().sort_values("key")]:
            fitted = leastsq.dask.fit(frame[["a", "b"]], frame.y)
            np.testing.assert_allclose(fitted.coef_, [2, -1], rtol=1e-13)
            assert list(fitted.feature_names_in_) == ["a", "b"]
            with pytest.raises(leastsq.Error, match="may not pair"):
                leastsq.dask.fit(frame[["a", "b"]].to_dask_array(), frame.y.to_dask_array())


def test_passes_must_see_the_same_rows():
    frame = join_tables()
    assert leastsq.dask.fit("y ~ scale(a) + b", frame).coefficients["b"] == pytest.approx(-1)
    resampled = frame.map_partitions(lambda part: part.sample(frac=0.5), meta=frame._meta)
    with pytest.raises(leastsq.Error, match="changed"):
        leastsq.dask.fit("y ~ scale(a) + b", resampled)


def test_masked_values_and_nat_are_refused():
    days = pd.DataFrame({"day": pd.to_datetime([0, None, 2, 5], unit="D"), "y": [1.0, 2, 3, 4]})
    masked, frame = np.ma.masked_equal([[1.0], [-9], [2], [5]], -9), dd.from_pandas(days, npartitions=2)
    for call in [
        lambda: leastsq.dask.fit(da.from_array(masked, 2), days.y.to_numpy()),
        lambda: leastsq.dask.fit(masked, days.y.to_numpy()),
        lambda: leastsq.dask.fit(frame[["day"]], frame.y),
        lambda: leastsq.Ridge().fit(days[["day"]], days.y),
        lambda: leastsq.LassoCV(cv=2).fit(days[["y"]], masked[:, 0]),
        lambda: leastsq.Ridge().fit(days[["y"]], days.y, sample_weight=abs(masked[:, 0])),
        lambda: leastsq.Ridge().fit(masked.data, days.y).predict(masked),
    ]:
        with pytest.raises(leastsq.Error, match="masked values or NaT"):
            call()
