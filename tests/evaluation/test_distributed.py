"""A log on two worker processes gives the answer that it gives in memory."""

import json
import os
import subprocess
import sys
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import revelation as rv
from revelation.evaluation.demo import shop

ROLES = {"price": "price", "bought": "bought", "features": ["age", "member", "spend"]}
POLICIES = {"flat": 40, "gap": 45, "rule": "if(member, 50, 30)", "up": "price + 10"}


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        yield client


@pytest.fixture(scope="module")
def frame():
    """More distinct rows than the driver's sample holds."""
    return pd.DataFrame(shop(50_000)[0]).assign(spend=np.random.default_rng(1).normal(size=50_000))


def assert_alike(found, expected):
    assert found["rows"] == expected["rows"]
    for ours, theirs in zip(found["policies"], expected["policies"], strict=True):
        assert ours["status"] == theirs["status"]
        assert ours["revealed_bounds"] == pytest.approx(theirs["revealed_bounds"])
        assert (ours["estimators"]["dr"] or {}) == pytest.approx(theirs["estimators"]["dr"] or {})
        # Each part measures the posterior's spread on some of its own rows.
        width = theirs["value"]["upper"] - theirs["value"]["lower"]
        assert ours["value"] == pytest.approx(theirs["value"], abs=0.03 * width)


def test_a_folder_through_the_command(client, frame, tmp_path):
    (folder := tmp_path / "log").mkdir()
    for at in range(4):
        frame[at::4].to_parquet(folder / f"{at}.parquet", index=False)
    flags = ["--price", "price", "--bought", "bought", "--features", "age,member,spend"]
    flags += [f"--policy={name}={rule}" for name, rule in POLICIES.items()]
    flags += ["--scheduler", client.scheduler.address, "--family", "plain", "--json"]
    command = [Path(sys.executable).with_name("revelation"), "evaluate", folder, *flags]
    printed = subprocess.check_output(command, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path)})
    expected = rv.evaluate(rv.read_log(frame, **ROLES), POLICIES, family="plain")
    assert_alike(json.loads(printed), expected.to_dict())


def test_clusters_that_span_partitions(client, frame):
    twice = pd.concat([frame[:2_000]] * 2, ignore_index=True)
    spread, whole = (
        rv.read_log(source, **ROLES, cluster="customer")
        for source in (dd.from_pandas(twice, 3), twice)
    )
    found = rv.evaluate(spread, POLICIES, family="plain")
    assert_alike(found.to_dict(), rv.evaluate(whole, POLICIES, family="plain").to_dict())
    with pytest.raises(rv.InputError, match="distributed"):
        found.inclusion_probability("flat")


def test_a_bad_cell_is_named_with_its_partition(client, frame):
    broken = frame[:300].assign(bought=lambda rows: np.where(rows.index == 250, 2, rows.bought))
    with pytest.raises(rv.InputError, match="row 51 of partition 3: 2"):
        rv.read_log(dd.from_pandas(broken, 3), **ROLES)
