"""Time pyglm on Parquet files beside dask-glm and biglm, and write the tables in docs/dask.md.

Needs pyglm with its `dask` and `plot` extras, micromamba, and 6 GB of temporary disk space.
The peers are installed beside this file on the first run.
"""

import argparse
import json
import shutil
import subprocess
import sys
import venv
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import frame_files
import machine
import numpy as np
import synthetic
from provision import HERE
from report import fill, table, verdict

ROWS, FILE_ROWS, COPIES, REPEATS = 5_000_000, 500_000, (4, 10), 5
MOST_BYTES, MOST_GROWTH, LEAST_SPEED_UP = 1.5e9, 1.15, 2
BILLION, CORES = 10**9, 100
MODES = {
    "streamed": "read on each pass",
    "persisted": "read once, `persist()`",
    "loaded": "in memory, off the clock",
}


def python_with_dask_glm():
    """With the same Dask, pandas, NumPy and Arrow as pyglm has."""
    python = HERE / ".venv-dask/bin/python"
    if not python.exists():
        venv.create(HERE / ".venv-dask", with_pip=True)
    pins = [f"{name}=={metadata.version(name)}" for name in ("dask", "pandas", "numpy", "pyarrow")]
    subprocess.run([python, "-m", "pip", "install", "--quiet", "dask-glm", *pins], check=True)
    return python


def rscript_with_biglm():
    prefix = HERE / ".venv-biglm"
    if not prefix.exists():
        create = ["micromamba", "create", "--yes", "--quiet", "-p", prefix, "-c", "conda-forge"]
        subprocess.run([*create, "r-base", "r-biglm"], check=True)
    return prefix / "bin/Rscript"


def reply(*command):
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def measure(python, solver, mode, folder, repeats):
    script = HERE / "dask_contenders.py"
    result = reply(python, "-W", "ignore", script, solver, mode, folder, str(repeats))
    print(f"{solver} {mode}: {result['seconds']:.2f} s, {result['peak'] / 1e6:.0f} MB", flush=True)
    return result


def write_data(scratch):
    frame, _ = synthetic.generate(synthetic.Recipe(ROWS, 10, (), "binomial"))
    (folder := scratch / "parquet").mkdir()
    for start in range(0, ROWS, FILE_ROWS):
        frame.iloc[start : start + FILE_ROWS].to_parquet(folder / f"0-{start}.parquet", index=False)
    return folder, [frame_files.write(frame, scratch / "raw"), *frame.columns]


def repeat_files(folder, copies):
    for original in sorted(folder.glob("0-*")):
        for copy in range(1, copies):
            if not (path := original.with_name(f"{copy}{original.name[1:]}")).exists():
                shutil.copyfile(original, path)


def race(folder, raw):
    peer, rscript, results = python_with_dask_glm(), rscript_with_biglm(), {}
    for mode in ("streamed", "persisted"):
        results["pyglm", mode] = measure(sys.executable, "pyglm", mode, folder, REPEATS)
        for solver in ("newton", "lbfgs"):
            results[f"dask-glm, {solver}", mode] = measure(peer, solver, mode, folder, REPEATS)
    results["biglm::bigglm", "loaded"] = reply(rscript, HERE / "dask_biglm.R", *raw)
    return results


def growth(folder, base):
    results = {1: base}
    for copies in COPIES:
        repeat_files(folder, copies)
        results[copies] = result = measure(sys.executable, "pyglm", "streamed", folder, 1)
        # Repeating the rows keeps the estimates, and divides their variances.
        np.testing.assert_allclose(result["coefficients"], base["coefficients"], rtol=1e-8)
        np.testing.assert_allclose(np.multiply(result["errors"], copies**0.5), base["errors"], 1e-8)
    return results


def race_blocks(results):
    own = results["pyglm", "streamed"]

    def row(name, mode, result):
        gap = np.abs(np.subtract(result["coefficients"], own["coefficients"]) / own["errors"]).max()
        peak = f"{result['peak'] / 1e6:,.0f}" if "peak" in result else ""
        return [name, MODES[mode], f"{result['seconds']:.2f}", peak, f"{gap:.0e}" if gap else "0"]

    def speed_up(mode, *rivals):
        peers = [r["seconds"] for (n, m), r in results.items() if n != "pyglm" and m in rivals]
        ratio = min(peers) / results["pyglm", mode]["seconds"]
        return f"{ratio:.1f}x ({verdict(ratio >= LEAST_SPEED_UP)})"

    headers = ["5 million rows", "Data", "Time (s)", "Peak (MB)", "Largest gap to pyglm (SE)"]
    return [
        table([row(*key, result) for key, result in results.items()], headers),
        f"Speed-up over the fastest peer, with a target of {LEAST_SPEED_UP}x:",
        f"- Reading on each pass, against peers that do: {speed_up('streamed', 'streamed')}.\n"
        f"- With `persist()`, against any peer: {speed_up('persisted', *MODES)}.\n"
        f"- Reading on each pass, against any peer: {speed_up('streamed', *MODES)}.",
    ]


def growth_blocks(results, cluster):
    runs = [(copies, "threads", result) for copies, result in results.items()]
    runs.append((COPIES[-1], "two worker processes", cluster))
    rows = [
        [f"{copies * ROWS:,}", scheduler, f"{run['seconds']:.1f}", f"{run['peak'] / 1e6:,.0f}"]
        for copies, scheduler, run in runs
    ]
    peak = results[COPIES[-1]]["peak"]
    ratio = peak / results[1]["peak"]
    return [
        table(rows, ["Rows", "Scheduler", "Time (s)", "Peak, all processes (MB)"]),
        f"With threads, the peak at 50 million rows is {peak / 1e9:.2f} GB (target under "
        f"{MOST_BYTES / 1e9} GB, {verdict(peak < MOST_BYTES)}), and {ratio:.2f} times that at "
        f"5 million (target under {MOST_GROWTH}, {verdict(ratio < MOST_GROWTH)}).",
    ]


def estimate(cluster, stored):
    scale = BILLION / (ROWS * COPIES[-1])
    shared, serial = 2 * cluster["seconds"] * scale / CORES, cluster["own_cpu"] * scale
    return (
        f"**Estimate, not a measurement:** a billion rows on {CORES} cores would take about "
        f"{shared + serial:.0f} s, of which {shared:.0f} s is reading and arithmetic and "
        f"{serial:.0f} s is scheduling. Each pass would read {stored * scale / 1e9:.0f} GB."
    )


def conditions():
    described = machine.describe(None)
    versions = [f"{name} {metadata.version(name)}" for name in ("dask", "pandas", "pyarrow")]
    return (
        f"Measured on {described['processor']}, {described['cores']} cores; {', '.join(versions)}."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--page", type=Path, default=HERE.parent / "docs/dask.md")
    page = parser.parse_args().page
    with TemporaryDirectory() as scratch:
        folder, raw = write_data(Path(scratch))
        raced = race(folder, raw)
        grown = growth(folder, raced["pyglm", "streamed"])
        cluster = measure(sys.executable, "pyglm", "cluster", folder, 1)
        stored = sum(path.stat().st_size for path in folder.iterdir())
    blocks = [*race_blocks(raced), *growth_blocks(grown, cluster), estimate(cluster, stored)]
    page.write_text(fill(page.read_text(), "dask", [conditions(), *blocks]))


if __name__ == "__main__":
    main()
