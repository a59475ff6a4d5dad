"""Reading a file and fitting it in Python. Imports are off the clock."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import statsmodels.api as sm
from timing import JOB, Fit, report, run

kind, folder = JOB["kind"], Path(JOB["folder"])


def normal_equations(table: pl.DataFrame) -> list[Fit]:
    x, y = table.drop("y").to_numpy(), table["y"].to_numpy()
    return [(0.0, np.linalg.solve(x.T @ x, x.T @ y))]


def with_dummies() -> list[Fit]:
    return normal_equations(pl.read_csv(folder / "factors.csv").to_dummies(["region", "shop"], drop_first=True))


def pandas_and_statsmodels() -> list[Fit]:
    table = pd.read_csv(folder / "numbers.csv")
    _ = sm.OLS(table.pop("y"), sm.add_constant(table)).fit().pvalues
    return []


def predict() -> list[Fit]:
    x = pl.read_csv(folder / "numbers.csv", columns=range(1, 21)).to_numpy()
    with open(os.devnull, "wb") as nowhere:
        pl.DataFrame({"y": x @ np.linspace(-1, 1, 20)}).with_row_index().write_csv(nowhere)
    return []


if kind == "convert":
    whole = pl.read_csv(folder / "numbers.csv")
    whole.write_parquet(folder / "numbers.parquet")
    (folder / "short").mkdir()
    for index, part in enumerate(whole.iter_slices(1000)):
        part.write_csv(folder / f"short/{index}.csv", float_precision=6)
        part.write_parquet(folder / f"short/{index}.parquet")
    if hasattr(os, "sync"):
        os.sync()
elif kind.startswith("short"):
    scan = pl.scan_csv if kind == "short-csv" else pl.scan_parquet
    run("polars and numpy", lambda: normal_equations(scan(folder / f"short/*.{kind[6:]}").collect()))
elif kind == "csv":
    run("polars and numpy", lambda: normal_equations(pl.read_csv(folder / "numbers.csv")))
    run("pandas and statsmodels", pandas_and_statsmodels)
elif kind == "parquet":
    run("polars and numpy", lambda: normal_equations(pl.read_parquet(folder / "numbers.parquet")))
else:
    run("polars and numpy", with_dummies if kind == "factors" else predict)
report()
