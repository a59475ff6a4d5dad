"""The leastsq package, and then its peer."""

from typing import Any

import dask.array as da
import leastsq
from distributed import Client, LocalCluster, wait
from sklearn.linear_model import LinearRegression
from timing import JOB, Array, arrays, median, record, report


def main() -> None:
    x, y = arrays()
    if JOB["kind"] == "estimator":
        record("leastsq.LinearRegression", median(lambda: leastsq.LinearRegression().fit(x, y))[0])
        record("scikit-learn", median(lambda: LinearRegression().fit(x, y))[0])
        return
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        # The rows are on the workers before the clock starts.
        def spread(array: Array) -> Any:
            parts = [array[first : first + 100_000] for first in range(0, len(array), 100_000)]
            futures = client.scatter(parts)
            return da.concatenate([da.from_delayed(f, p.shape, float) for f, p in zip(futures, parts, strict=True)])

        rows, targets = client.persist([spread(x), spread(y)])
        wait([rows, targets])
        sent = len(leastsq.dask._summarize(x[:100_000], y[:100_000]))
        note = f"two worker processes, {sent / 1e3:.0f} kB sent for each partition of 40 MB"
        record("leastsq.dask.fit", median(lambda: leastsq.dask.fit(rows, targets))[0], note=note)
        record("dask.array.linalg.lstsq", median(lambda: da.linalg.lstsq(rows, targets)[0].compute())[0])


# Worker processes import this file.
if __name__ == "__main__":
    main()
    report()
