"""`by` and `where`, and a best price that moves over time."""

import json

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import revelation as rv
from revelation.cli.app import main

PRICES = {"price": "price", "bought": "bought"}
#: Customers at 10, their sales, and the same at 20. The west was never offered 20.
CELLS = {
    "North": (3_000, 2_400, 3_000, 1_800),
    "south": (2_000, 1_400, 2_000, 400),
    "west": (900, 450, 0, 0),
}


@pytest.fixture(scope="module")
def table():
    rows = [
        (region, price, bought, sales if bought else customers - sales)
        for region, cell in CELLS.items()
        for price, customers, sales in ((10, *cell[:2]), (20, *cell[2:]))
        for bought in (1, 0)
        if customers
    ]
    return pd.DataFrame(rows, columns=["region", "price", "bought", "n"])


@pytest.fixture(scope="module", params=["region", None])
def log(table, request):
    return rv.read_log(table, **PRICES, count="n", features=request.param)


def test_each_group_has_its_own_status_and_interval(log):
    up = rv.evaluate(log, {"up": 20}, baseline=10, by="region", volume=10_900)["up"]
    assert list(up.groups) == ["North", "south", "west"]
    assert [group.status for group in up.groups.values()] == ["identified"] * 2 + ["bounded"]
    for name, lift, conversion in (("north", 4, 0.6), ("south", -3, 0.2)):
        group = up.groups[name]
        assert lift - 0.5 < group.lift.lower < lift < group.lift.upper < lift + 0.5
        assert group.conversion.estimate == pytest.approx(conversion, abs=0.005)
        assert group.total_lift.estimate == pytest.approx(group.rows * group.lift.estimate)
    west = up.groups["west"].lift_bounds
    assert [west.low, west.high] == pytest.approx([-5, 5])


def test_where_gives_the_answer_of_that_group_from_the_same_fit(log):
    grouped = rv.evaluate(log, {"up": 20}, by="region")
    chosen = rv.evaluate(log, {"up": 20}, where="region = 'south'")
    assert chosen["up"] == grouped["up"].groups["south"]
    assert chosen.fit is grouped.fit
    assert (chosen.rows, chosen.logging_value.estimate) == (4_000, pytest.approx(5.5))


def test_arrays_and_policies_that_follow_the_price_are_cut_to_the_group(table):
    log = rv.read_log(table, **PRICES, count="n", features="region")
    policies = {"array": np.where(table.region == "south", 10, 20), "more": "price + 10"}
    result = rv.evaluate(log, policies, where="region <> 'west'", by="region")
    assert result["array"].groups["south"].bounds.low == pytest.approx(7)
    assert result["array"].groups["north"].bounds.low == pytest.approx(12)
    more = result["more"].groups["south"].bounds
    assert [more.low, more.high] == pytest.approx([4 / 2, (4 + 6) / 2], abs=0.01)


def test_a_small_odd_group_is_covered_though_the_fit_shrinks_it():
    random, regions, covered = np.random.default_rng(0), [f"r{at}" for at in range(8)], []
    customers, demand = np.array([[2_000] * 2] * 7 + [[60] * 2]), np.array([[0.4, 0.3]] * 8)
    demand[-1] = 0.47, 0.18
    for _ in range(12):
        sales = random.binomial(customers, demand)
        cells = pd.MultiIndex.from_product([regions, [10, 12], [1, 0]], names=["region", *PRICES])
        table = cells.to_frame(index=False).assign(n=np.dstack([sales, customers - sales]).ravel())
        log = rv.read_log(table, **PRICES, count="n", features="region", randomised=True)
        lift = rv.evaluate(log, 12, baseline=10, where="region = 'r7'", family="plain")["12"].lift
        covered.append(lift.lower < 12 * 0.18 - 10 * 0.47 < lift.upper)
    assert sum(covered) >= 10


def test_rows_counts_and_partitions_agree(table):
    rows = table.loc[table.index.repeat(table.n // 10)].drop(columns="n").reset_index(drop=True)
    sources = (table.assign(n=table.n // 10), {"count": "n"}), (dd.from_pandas(rows, 3), {})
    counted, spread = (
        rv.evaluate(rv.read_log(source, **PRICES, **more), 20, baseline=15, by="region")["20"]
        for source, more in sources
    )
    for name, group in counted.groups.items():
        assert vars(spread.groups[name].lift_bounds) == pytest.approx(vars(group.lift_bounds))
        assert vars(spread.groups[name].value) == pytest.approx(vars(group.value), rel=1e-3)


def test_a_general_log_has_groups_too(table):
    log = rv.read_log(table, action="price", reward="bought", count="n")
    groups = rv.evaluate(log, 20, baseline=10, by="region", schedule="fixed")["20"].groups
    assert [groups[name].lift.estimate for name in ("north", "south")] == pytest.approx(
        [-0.2, -0.5]
    )
    assert groups["west"].status == "bounded"


def test_numbers_expressions_and_empty_cells_name_groups():
    rows = {"price": [10, 20] * 60, "bought": [1, 0, 1, 1] * 30, "age": [9.0, 30.0, None] * 40}
    log = rv.read_log(rows, **PRICES)
    groups = rv.evaluate(log, 10, by="age")["10"].groups
    assert list(groups) == ["9", "30", "(empty)"]
    assert groups[30.0] is groups["30"]
    older = rv.evaluate(log, 10, where="age > 5", by="age > 20")
    assert list(older["10"].groups) == ["false", "true"]
    assert "40 rows are left out" in older.notes[0]


@pytest.mark.parametrize(
    ("asked", "advice"),
    [
        ({"by": "bought"}, "known only after"),
        ({"where": "price = 10"}, "give each as a policy"),
        ({"where": "region = 'east'"}, "Check its spelling"),
        ({"where": "region"}, "Write a comparison"),
        ({"by": "regoin"}, "Did you mean 'region'"),
        ({"by": 3}, "by is a column"),
    ],
)
def test_a_bad_selection_is_refused(table, asked, advice):
    with pytest.raises(rv.InputError, match=advice):
        rv.evaluate(rv.read_log(table, **PRICES, count="n"), 10, **asked)


def test_groups_reach_the_json_the_file_and_the_report(table, tmp_path, capsys):
    file, saved, page = (tmp_path / name for name in ("log.csv", "result.nc", "page.html"))
    table.replace("south", "<b>south").to_csv(file, index=False)
    flags = ["--price=price", "--bought=bought", "--count=n", "--policy=up=20", "--by=region"]
    flags += ["--where=region <> 'west'", "--json", f"--save={saved}"]
    assert main(["evaluate", str(file), *flags]) == 0
    printed, opened = json.loads(capsys.readouterr().out), rv.load(saved)
    assert printed["policies"][0]["groups"]["North"]["rows"] == 6_000
    assert json.loads(json.dumps(opened.to_dict())) == printed
    rv.report(opened, page)
    assert "&lt;b&gt;south" in page.read_text("utf-8")


@pytest.mark.parametrize("late", [0.18, 0.3])
def test_a_best_price_that_has_moved_is_said_with_the_latest_period(late):
    random, days = np.random.default_rng(0), pd.date_range("2026-01-01", periods=200)
    cells = pd.MultiIndex.from_product([days, [49, 59]], names=["day", "price"]).to_frame(
        index=False
    )
    demand = np.select([cells.price == 49, cells.day >= "2026-05-21"], [0.3, late], 0.18)
    sales = random.binomial(50, demand)
    table = pd.concat([cells.assign(bought=1, n=sales), cells.assign(bought=0, n=50 - sales)])
    log = rv.read_log(table, **PRICES, count="n", features="day", randomised=True)
    result = rv.evaluate(log, {"up": 59}, baseline=49, family="plain")
    assert ("moved over time" in result.document()[0]) == bool(result.latest) == (late == 0.3)
    if result.latest:
        assert "from 49 before 2026-05-2" in result.notes[0]
        assert 0 < result.latest["up"].lift.lower < 3 < result.latest["up"].lift.upper
    found = rv.optimize(log, baseline=49, family="plain")
    assert found.price == (59 if result.latest else 49)
    assert any("best price has moved" in said for said in found.warnings) == bool(result.latest)


def test_a_column_known_only_after_the_sale_chooses_no_group(table):
    table = table.assign(returned=table.bought * (table.region == "south"))
    with pytest.raises(rv.InputError, match="known only after the sale"):
        rv.evaluate(rv.read_log(table, **PRICES, count="n"), 10, by="returned")


def test_a_group_of_everybody_has_the_whole_value_past_the_tried_prices_of_a_reward_log():
    random = np.random.default_rng(0)
    price = random.choice([10, 12, 14], 3_000)
    bought = random.random(3_000) < 2 / price
    table = {"price": price, "bought": bought, "earned": bought * random.lognormal(3, 1, 3_000)}
    log = rv.read_log({**table, "all": np.ones(3_000)}, **PRICES, reward="earned")
    whole = rv.evaluate(log, 16, by="all", family="plain")["16"]
    assert whole.value.lower < whole.groups["1"].value.estimate < whole.value.upper
