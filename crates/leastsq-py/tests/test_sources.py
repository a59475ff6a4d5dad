"""One table gives one answer from every source."""

import os

import dask.dataframe as dd
import leastsq
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose

SEEDS = range(12 * int(os.environ.get("LEASTSQ_SEEDS", 1)))
# Each in code point order, which a categorical then declares too.
LABEL_SETS = [
    ["a", "b", "c"],
    ["1st", "2nd", "3rd"],
    ["0_none", "1_mild", "2_severe"],
    ["[0, 25)", "[25, 50)", "[50, 75)"],
    ["18-29", "30-49", "50+"],
    ["250.1", "250.10", "V70"],
    ["Gen\u00e8ve", "K\u00f6ln", 'say "hi"; go'],
    ["AS", "EU", "NA"],
    ["maybe", "no", "true"],
]
FORMULA = "y ~ x + count + day + flag + factor(g) + factor(dose) + I(dose > 0.2 & !(x < 0)) + x:h"


def generate_table(seed):
    rng = np.random.default_rng(seed)
    row_count = int(rng.integers(60, 120))

    def draw(levels):
        return rng.permutation(np.resize(levels, row_count))

    seconds = 86_400 * rng.integers(-500, 20_000, row_count)
    table = pd.DataFrame(
        {
            "x": rng.normal(size=row_count).round(rng.integers(1, 13)),
            "count": rng.integers(-50, 50, row_count),
            "day": pd.to_datetime(seconds + rng.choice([0, 1]) * rng.integers(0, 86_400, row_count), unit="s"),
            "flag": draw([False, True]),
            "g": draw(LABEL_SETS[seed % len(LABEL_SETS)]),
            "h": draw(LABEL_SETS[rng.integers(5)]),
            "dose": draw(np.array([0.1, 0.2, 0.7], rng.choice(["f4", "f8"]))),
            "note": draw(["see, below", "?", "7"]),
            "y": rng.normal(size=row_count).round(6),
        }
    )
    for name in ["x", "day", "g", "y"]:
        table.loc[rng.integers(0, row_count, rng.integers(3)), name] = None
    return table


def build_design(table):
    """The design of FORMULA by numpy, with NaN in the rows that miss an input."""
    days = (table.day - pd.Timestamp(0)) / pd.Timedelta(days=1)
    dose = table.dose.astype(float).round(1)
    columns = [np.ones(len(table)), table.x, table["count"], days, table.flag]
    columns += [table.g == level for level in sorted(table.g.dropna().unique())[1:]]
    columns += [dose == 0.2, dose == 0.7, (dose > 0.2) & (table.x >= 0)]
    columns += [table.x * (table.h == level) for level in sorted(table.h.unique())[1:]]
    design = np.column_stack(columns).astype(float)
    design[table.g.isna()] = np.nan
    return design


def write_sources(table, directory):
    def write(name, writer):
        writer(directory / name)
        return directory / name

    def write_parts(name, writer):
        (directory / name).mkdir()
        for start in range(0, len(table), 7):
            writer(table[start : start + 7], directory / name / f"{start:03}")
        return directory / name

    categorical = table.astype({"g": "category", "h": "category"})
    # A workbook has no single precision.
    doubles = table.assign(dose=table.dose.astype(float).round(1))
    stata = table.assign(flag=table.flag.map({False: "FALSE", True: "TRUE"}), g=table.g.fillna(""))
    arrow = pa.Table.from_pandas(table)
    return {
        "pandas": table,
        "pandas with categories and an index": categorical.set_index(table.index.rename("id") * 2),
        "pandas with nullable types": table.convert_dtypes(),
        "polars": pl.from_pandas(table),
        "polars with categories": pl.from_pandas(table).cast({"g": pl.Categorical, "h": pl.Enum(sorted(set(table.h)))}),
        "short batches": pa.Table.from_batches(arrow.to_batches(5)),
        "csv": write("t.csv", table.to_csv),
        "polars csv": write("polars.csv", pl.from_pandas(table).write_csv),
        "european csv": write(
            "eu.csv.gz", lambda path: table.to_csv(path, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M:%S")
        ),
        "csv files": write_parts("csv", lambda part, path: part.to_csv(path, index=False)),
        "parquet": write("t.parquet", lambda path: categorical.to_parquet(path, row_group_size=25)),
        "polars parquet": write("polars.parquet", pl.from_pandas(categorical).write_parquet),
        "parquet files": write_parts("parquet", lambda part, path: part.to_parquet(path)),
        "xlsx": write("t.xlsx", doubles.to_excel),
        "ods": write("t.ods", lambda path: doubles.to_excel(path, index=False)),
        "stata": write("t.dta", lambda path: stata.to_stata(path, version=118, convert_strl=["h"])),
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_table_gives_one_fit_and_one_prediction(seed, tmp_path):
    table = generate_table(seed)
    design = build_design(table)
    is_complete = np.isfinite(design).all(axis=1) & table.y.notna()
    expected = np.linalg.lstsq(design[is_complete], table.y[is_complete], rcond=None)[0]
    sources, reading = write_sources(table, tmp_path), leastsq.Reading(keep_na="NA" in set(table.g))
    models = {name: leastsq.fit(FORMULA, source, reading=reading) for name, source in sources.items()}
    models["dask"] = leastsq.dask.fit(FORMULA, dd.from_pandas(table, npartitions=3))
    for name, model in models.items():
        assert list(model.coefficients) == list(models["pandas"].coefficients), name
        assert model.summary()["n_rows"] == is_complete.sum(), name
        assert_allclose(list(model.coefficients.values()), expected, rtol=1e-7, atol=1e-11, err_msg=name)
        for source_name, source in sources.items():
            message = f"fitted to {name}, predicted from {source_name}"
            assert_allclose(model.predict(source), design @ expected, atol=1e-8, err_msg=message)


@pytest.fixture
def frame():
    """The slope of x is 2, and the three levels lie 0, 10 and 30 above 1."""
    x = np.arange(12.0) ** 2 % 7
    return pd.DataFrame({"x": x, "g": ["low", "mid", "high"] * 4, "y": 1 + 2 * x + np.tile([0, 10, 30], 4)})


def test_a_declared_order_holds_in_every_typed_source(frame, tmp_path):
    order = ["none", "low", "mid", "high"]
    ordered = frame.astype({"g": pd.CategoricalDtype(order)})
    enum = pl.from_pandas(frame).cast({"g": pl.Enum(order)})
    ordered.to_parquet(tmp_path / "pandas", row_group_size=2)
    enum.write_parquet(tmp_path / "polars", row_group_size=2)
    ordered.to_stata(tmp_path / "stata", write_index=False)
    for source in [ordered, enum, *tmp_path.iterdir()]:
        coefficients = leastsq.fit("y ~ .", source).coefficients
        assert list(coefficients) == ["(Intercept)", "x", "gmid", "ghigh"], source
        assert_allclose(list(coefficients.values()), [1, 2, 10, 30])


def test_numerals_stored_as_strings_are_levels(frame, tmp_path):
    table = frame.assign(g=["02134", "1.1", "1.10"] * 4)
    table.to_excel(tmp_path / "t.xlsx")
    table.to_stata(tmp_path / "t.dta")
    for source in [table, *tmp_path.iterdir()]:
        model = leastsq.fit("y ~ x + g", source)
        assert model.coefficients == pytest.approx({"(Intercept)": 1, "x": 2, "g1.1": 10, "g1.10": 30})
        assert "stored as strings" in repr(model)
    with pytest.raises(leastsq.Error, match="not seen"):
        model.predict(table.assign(g="1.100"))
    with pytest.raises(leastsq.Error, match="stored as a string"):
        leastsq.fit("y ~ x", frame.astype({"y": str}))


def test_options_read_strings_as_numbers_and_dates(frame):
    table = frame.assign(x=[f"{x} kg" for x in frame.x], day=[f"{1 + int(x)}/1/1970" for x in frame.x])
    reading = leastsq.Reading(unit=["kg"], date_format="%d/%m/%Y")
    for formula in ["y ~ x + g", "y ~ day + g"]:
        model = leastsq.fit(formula, table, reading=reading)
        assert_allclose(list(model.coefficients.values()), [31, 2, -30, -20])
        assert_allclose(model.predict(table), frame.y)


@pytest.mark.parametrize("frequency", ["Y", "Q", "M", "W", "D", "h"])
def test_a_period_is_its_first_day(frequency, tmp_path):
    periods = pd.period_range("1968-03-05", periods=9, freq=frequency)
    table = pd.DataFrame({"t": periods, "y": (periods.start_time - pd.Timestamp(0)) / pd.Timedelta(days=1)})
    table.to_parquet(tmp_path / "t")
    for source in [table, tmp_path / "t"]:
        assert_allclose(list(leastsq.fit("y ~ t", source).coefficients.values()), [0, 1], atol=1e-8)


def test_a_stata_variable_with_some_labels_needs_an_answer(frame, tmp_path):
    table = frame.astype({"x": "int32"})
    table.to_stata(tmp_path / "t", value_labels={"x": {4: "refused"}})
    with pytest.raises(leastsq.Error, match=r"I\(x\)"):
        leastsq.fit("y ~ x + g", tmp_path / "t")
    assert leastsq.fit("y ~ I(x) + g", tmp_path / "t").coefficients["I(x)"] == pytest.approx(2)
    summary = leastsq.fit("y ~ x + g", tmp_path / "t", reading=leastsq.Reading(missing=["refused"])).summary()
    assert (summary["n_dropped"], summary["coefficients"][1]["estimate"]) == ((frame.x == 4).sum(), pytest.approx(2))


def test_the_sheet_with_the_columns_is_found(frame, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as writer:
        pd.DataFrame({"about": ["notes"]}).to_excel(writer, sheet_name="Cover")
        frame.to_excel(writer, sheet_name="Data", startrow=3, startcol=2, index=False)
        frame[["x", "y"]].assign(y=3 * frame.x).to_excel(writer, sheet_name="Other")
    assert leastsq.fit("y ~ x + g", tmp_path / "t.xlsx").coefficients["x"] == pytest.approx(2)
    with pytest.raises(leastsq.Error, match=r'"Data", "Other".*--sheet'):
        leastsq.fit("y ~ x", tmp_path / "t.xlsx")
    model = leastsq.fit("y ~ x", tmp_path / "t.xlsx", reading=leastsq.Reading(sheet="other"))
    assert model.coefficients["x"] == pytest.approx(3)


def test_only_a_used_column_must_have_a_usable_type(frame):
    tables = [
        frame.assign(odd=[1, "a"] * 6, empty=None),
        frame.assign(odd=1j),
        pl.from_pandas(frame).with_columns(odd=pl.lit([1, 2]), empty=None, large=pl.lit(1, pl.Int128)),
        pa.Table.from_pandas(frame).append_column("odd", pa.array([b"\xff"] * 12)),
    ]
    for table in tables:
        assert leastsq.fit("y ~ x + g", table).coefficients["x"] == pytest.approx(2)
        with pytest.raises(leastsq.Error, match='column "odd"'):
            leastsq.fit("y ~ x + odd", table)


def test_parquet_damage_is_found_and_an_empty_footer_count_is_not_believed(frame, tmp_path):
    table, path = pa.Table.from_pandas(frame[["x", "y"]].assign(y=2 * frame.x + 0.123)), tmp_path / "t"
    pq.write_table(table, path, compression="none", use_dictionary=False, write_page_checksum=True)
    content = path.read_bytes()
    # In Thrift, the footer's row count of 12 is followed by the list of row groups.
    assert content.count(b"\x16\x18\x19\x1c") == 1
    path.write_bytes(content.replace(b"\x16\x18\x19\x1c", b"\x16\x00\x19\x1c"))
    assert leastsq.fit("y ~ x", path).summary()["n_rows"] == 12
    path.write_bytes(content.replace(np.float64(2.123).tobytes(), np.float64(2.5).tobytes(), 1))
    with pytest.raises(leastsq.Error, match="damaged"):
        leastsq.fit("y ~ x", path)


def test_totals_are_refused_in_a_frame(frame):
    total = pd.DataFrame({"x": [frame.x.mean()], "g": ["Total"], "y": [frame.y.sum()]})
    table = pd.concat([frame[:5], total, frame[5:]])
    for source in [table, table.astype({"g": "category"})]:
        with pytest.raises(leastsq.Error, match=r"row 6.*totals"):
            leastsq.fit("y ~ x", source)
    with pytest.raises(leastsq.Error, match="drop-lines"):
        leastsq.fit("y ~ x", table, reading=leastsq.Reading(drop_lines=[7]))


def test_rows_that_are_left_out_raise_a_warning(frame):
    gaps = frame.assign(x=frame.x.mask(frame.index < 2))
    model = leastsq.fit("y ~ x", frame)
    for call in [
        lambda: leastsq.fit("y ~ x", gaps),
        lambda: leastsq.dask.fit("y ~ x", dd.from_pandas(gaps, npartitions=2)),
        lambda: model.score(gaps),
        lambda: model.predict(gaps),
    ]:
        with pytest.warns(UserWarning, match="2 (of 12 )?rows") as caught:
            call()
        assert caught[0].filename == __file__


def test_saving_replaces_only_a_model(frame, tmp_path):
    model, path = leastsq.fit("y ~ x", frame), tmp_path / "t"
    path.write_text("y,x\n")
    with pytest.raises(FileExistsError, match="force=True"):
        model.save(path)
    assert path.read_text() == "y,x\n"
    model.save(path, force=True)
    leastsq.fit("y ~ g", frame).save(path)
    assert leastsq.load(path).formula == "y ~ g"
