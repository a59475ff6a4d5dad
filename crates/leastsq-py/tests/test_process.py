"""Memory, signals, threads and forks."""

import multiprocessing
import signal
import subprocess
import sys
import threading

import leastsq
import numpy as np
import pandas as pd
import pytest

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
ENDLESS_SOLVER = "sgd:tolerance=0,epochs=1000000000000"
PRELUDE = """
import os, re, resource, threading, leastsq, numpy as np, pandas as pd
def read_status(field):
    return 1024 * int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1])
"""


def run_script(script):
    process = subprocess.run([sys.executable, "-c", PRELUDE + script], capture_output=True, text=True, timeout=300)
    assert process.returncode == 0, process.stderr
    return process.stdout.strip()


@on_linux
@pytest.mark.parametrize("order", ["C", "F"])
def test_arrays_are_not_copied(order):
    growth = run_script(f"""
x, estimator = np.empty((2_000_000, 10), order="{order}"), leastsq.Ridge()
np.random.default_rng(0).standard_normal(out=x)
y = x[:, 0] + x[:, 1]
estimator.fit(x[:50_000], y[:50_000])
before = read_status("VmRSS")
estimator.fit(x, y)
print((read_status("VmHWM") - before) / x.nbytes)
""")
    assert float(growth) < 0.05


@on_linux
@pytest.mark.parametrize("megabytes", [300, 600])
def test_running_out_of_memory_raises(megabytes):
    """The check before the job fails under the first limit, and an allocation in it under the second."""
    output = run_script(f"""
table = pd.DataFrame({{"y": np.sin(np.arange(40_000.0)), "g": np.arange(40_000) % 3900}})
leastsq.fit("y ~ g", table)
resource.setrlimit(resource.RLIMIT_AS, (read_status("VmSize") + {megabytes}_000_000, -1))
try:
    leastsq.fit("y ~ factor(g)", table)
except MemoryError as error:
    print(error)
resource.setrlimit(resource.RLIMIT_AS, (-1, -1))
print(leastsq.fit("y ~ g", table).summary()["n_rows"])
""")
    assert output.startswith("out of memory")
    assert output.endswith("40000")


def test_endless_fits_on_other_threads_do_not_block_a_fit():
    output = run_script(f"""
import time
x = np.random.default_rng(0).normal(size=(5000, 5))
estimator = leastsq.LinearRegression(solver="{ENDLESS_SOLVER}")
for _ in range(min(os.cpu_count(), 8)):
    threading.Thread(target=estimator.fit, args=(x, x[:, 0] ** 2), daemon=True).start()
time.sleep(0.5)
print(round(leastsq.LinearRegression().fit(x, 3 * x[:, 1]).coef_[1], 9), flush=True)
os._exit(0)
""")
    assert output == "3.0"


def test_ctrl_c_interrupts_a_fit_and_later_fits_work():
    # A background job inherits an ignored SIGINT, and the fit would then never end.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    table = pd.DataFrame({"x": np.arange(90.0), "y": 2 * np.arange(90.0) + np.tile([1, -2, 1], 30)})
    for fit in [
        lambda solver: leastsq.LinearRegression(solver=solver).fit(table[["x"]], table.y).coef_[0],
        lambda solver: leastsq.fit("y ~ x", table, solver=solver).coefficients["x"],
    ]:
        assert fit("auto") == pytest.approx(2)
        # The timer's thread can run only while the fit has released the GIL.
        threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
        with pytest.raises(KeyboardInterrupt):
            fit(ENDLESS_SOLVER)
        assert fit("auto") == pytest.approx(2)


def test_check_refuses_a_frame_that_changed_since_the_fit():
    values = np.random.default_rng(0).normal(size=(3, 1_400_000))
    model = leastsq.fit("y ~ a + b", pd.DataFrame(dict(zip("yab", values, strict=True)), copy=False))
    assert model.check(plots=False)["linearity"]["verdict"] == "ok"
    values[0, :2] = values[0, 1::-1].copy()
    with pytest.raises(leastsq.Error, match="changed"):
        model.check(plots=False)


def fit_ones():
    return leastsq.LinearRegression().fit(np.ones((100_000, 3)), np.full(100_000, 2.0)).intercept_


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_child_can_fit():
    fit_ones()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fit_ones).get(timeout=60) == 2
