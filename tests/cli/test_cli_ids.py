"""Long IDs stay exact on the command line, as clusters and as levels."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from command_line import as_json, estimates

from pyglm import datasets, glm
from pyglm.cli.reading import Needs, Settings, load

BIRTHS = datasets.load("birthwt")


@pytest.mark.parametrize("name", ["a.csv", "folder/a.parquet", "folder"])
def test_long_ids_stay_exact_beside_a_missing_one(name, tmp_path):
    groups = np.arange(len(BIRTHS)) % 9
    ids = [None, *(15 * 10**17 + int(group) for group in groups[1:])]
    frame = BIRTHS.assign(id=pd.array(ids, "Int64"), bwt=BIRTHS.bwt.shift())
    path = tmp_path / name
    frame.to_csv(tmp_path / "a.csv", na_rep="NaN")
    (tmp_path / "folder").mkdir()
    pq.write_table(pa.table(frame).replace_schema_metadata(), tmp_path / "folder/a.parquet")
    clean = frame.assign(id=np.where(frame.id.isna(), np.nan, groups))
    errors = glm("bwt ~ age", clean).summary(cluster="id").coefficients["Std. Error"].tolist()
    for cluster in ("id", "~id"):
        rows = as_json("bwt ~ age", path, "--cluster", cluster)["coefficients"]
        assert [row["std_error"] for row in rows] == pytest.approx(errors)
    by_level = glm("age ~ factor(id)", clean).coefficients.tolist()
    assert list(estimates("age ~ factor(id)", path).values()) == pytest.approx(by_level)


@pytest.mark.parametrize("cluster", ["interaction(id, smoke)", "id^smoke", "id:smoke"])
def test_combined_clusters_read_both_columns(cluster, tmp_path):
    BIRTHS.assign(id=15 * 10**17 + BIRTHS.race).to_csv(path := tmp_path / "a.csv")
    fit = glm("bwt ~ age", BIRTHS.assign(both=2 * BIRTHS.race + BIRTHS.smoke))
    errors = fit.summary(cluster="both").coefficients["Std. Error"].tolist()
    rows = as_json("bwt ~ age", path, "--cluster", cluster)["coefficients"]
    assert [row["std_error"] for row in rows] == pytest.approx(errors)


@pytest.mark.parametrize("cluster", ["a^b", "a:b", "~ a:b"])
def test_both_sides_of_a_combination_are_read_as_codes(cluster, tmp_path):
    (path := tmp_path / "a.csv").write_text("y,a,b\n1,1500000000000000001,042\n2,7,42\n")
    with pytest.warns(UserWarning, match="kept apart"):
        frame = load(str(path), Needs("y ~ 1", cluster=cluster), Settings()).frame
    assert frame[["a", "b"]].to_numpy().tolist() == [["1500000000000000001", "042"], ["7", "42"]]
