"""Tables, saved models, races and the manual."""

import html
import json
import pickle
import re
import shutil
from pathlib import Path

import leastsq
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

ROOT = Path(__file__).parents[3]
STORED = ROOT / "crates/leastsq-cli/tests"
PENGUINS = ROOT / "examples/penguins.csv"
FORMULA = "body_mass_g ~ flipper_length_mm + species + sex"
CASES = json.loads((STORED / "cases/analysis.json").read_text())
FROM_R = next(case["expect"] for case in CASES if case["run"][0][2] == FORMULA)


@pytest.mark.parametrize(
    "table",
    [
        pd.read_csv(PENGUINS),
        pd.read_csv(PENGUINS, dtype={"species": "category", "body_mass_g": "Int64"}).set_index("year"),
        pl.read_csv(PENGUINS, null_values="NA"),
        pa.Table.from_pandas(pd.read_csv(PENGUINS)),
        PENGUINS,
    ],
)
def test_every_kind_of_table_gives_rs_summary(table):
    summary = leastsq.fit(FORMULA, table).summary()
    for key in ["estimate", "std_error", "p"]:
        np.testing.assert_allclose([line[key] for line in summary["coefficients"]], FROM_R[f"coefficients.{key}"])
    assert summary["n_dropped"] == 11


def test_models_move_to_and_from_the_command_line(tmp_path):
    new = pd.DataFrame({"species": ["Gentoo", None], "flipper_length_mm": [222, 200]})
    from_r = json.loads((STORED / "data/model-1-answer.json").read_text())
    stored = leastsq.load(STORED / "data/model-1.json")
    np.testing.assert_allclose(stored.predict(new, interval="prediction"), [from_r, [np.nan] * 3])
    model = leastsq.fit(stored.formula, PENGUINS)
    model.save(tmp_path / "m.json")
    for copy in [leastsq.load(tmp_path / "m.json"), pickle.loads(pickle.dumps(model))]:
        np.testing.assert_array_equal(copy.predict(new), model.predict(new))


def test_a_notebook_shows_names_as_text():
    table = pd.read_csv(PENGUINS).replace("Gentoo", "G<b>")
    model = leastsq.fit(FORMULA, table)
    page = model._repr_html_()
    assert "G<b>" not in page
    assert "speciesG<b>" in html.unescape(page)
    assert "<svg" in model.check()._repr_html_()
    assert model.check()["influence"][0]["row"] == 40


def test_errors_carry_our_messages():
    with pytest.raises(leastsq.Error, match='did you mean "species"'):
        leastsq.fit("body_mass_g ~ specis", PENGUINS)
    with pytest.raises(leastsq.Error, match="exclude each other"):
        leastsq.fit(FORMULA, PENGUINS, ridge=1, lasso=1)
    with pytest.raises(TypeError, match="pandas"):
        leastsq.fit(FORMULA, {"a": [1]})
    with pytest.raises(leastsq.Error, match="row index 1"):
        leastsq.compare([[1.0], [np.nan]], [1, 2])


def test_a_race_recommends_a_solver_that_finished():
    x = np.random.default_rng(0).normal(size=(300, 4))
    race = leastsq.compare(x, x.sum(axis=1), lasso=0.1, solvers=["qr", "cd"])
    assert [entry["status"] for entry in race["solvers"]] == ["skipped", "reached"]
    assert race["recommended"] == "cd"


def test_the_manuals_examples_run(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    examples, names = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL), {}
    for example in examples:
        exec(example, names)
    assert len(examples) >= 3


def test_declared_levels_keep_their_spelling_and_obey_missing():
    table = pd.DataFrame({"y": [1.0, 3, 5, 7, 100], "g": pd.Categorical(["01", "01", "1", "1", "?"])})
    model = leastsq.fit("y ~ g", table, reading=leastsq.Reading(missing=["?"]))
    assert model.coefficients == {"(Intercept)": 2, "g1": 4}


@pytest.mark.parametrize("formula", ["y ~ factor(g)", 'y ~ I(g == "01")'])
def test_levels_that_look_like_numbers_match_across_sources(formula):
    plain = pd.DataFrame({"y": [1.0, 3, 5, 7], "g": ["01", "01", "10", "10"]})
    declared = plain.astype({"g": "category"})
    for train, new in [(declared, plain), (plain, declared)]:
        assert leastsq.fit(formula, train).predict(new).tolist() == [2, 2, 6, 6]


def test_a_number_that_could_be_two_levels_is_refused():
    plain = pd.DataFrame({"y": [1.0, 3, 5, 7], "g": ["01", "01", "1", "1"]})
    with pytest.raises(leastsq.Error, match='"01" or "1"'):
        leastsq.fit("y ~ g", plain).predict(plain.astype({"g": int}))


def test_parquet_may_hold_booleans_as_categories(tmp_path):
    pd.DataFrame({"y": [1.0, 3, 5, 7], "g": pd.Categorical([False, False, True, True])}).to_parquet(tmp_path / "t")
    assert leastsq.fit("y ~ g", tmp_path / "t").coefficients == {"(Intercept)": 2, "gTRUE": 4}


def test_short_batches_join_with_their_own_dictionaries_and_nulls():
    rng = np.random.default_rng(0)
    x, codes = rng.integers(0, 50, 60_000), rng.integers(0, 3, 60_000)
    y, levels = 1.0 + 2 * x + 10 * codes, np.array(["a", "b", "c"])[codes]
    ends = np.sort([0, 0, *rng.integers(0, 40_000, 500), 60_000])

    def batch(rows):
        g = pa.array(levels[rows], pa.string()).dictionary_encode()
        return pa.record_batch({"y": y[rows], "x": pa.array(x[rows], mask=x[rows] == 7), "g": g})

    table = pa.Table.from_batches([batch(slice(ends[k], ends[k + 1])) for k in range(len(ends) - 1)])
    model = leastsq.fit("y ~ x + g", table)
    estimates = [line["estimate"] for line in model.summary()["coefficients"]]
    np.testing.assert_allclose(estimates, [1, 2, 10, 20], rtol=1e-12)
    np.testing.assert_allclose(model.predict(table), np.where(x == 7, np.nan, y), rtol=1e-12)
