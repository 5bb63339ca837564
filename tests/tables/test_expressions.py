"""An expression computes on a row's columns, and can do nothing else."""

import socket

import polars as pl
import pytest

import revelation as rv
from revelation.tables.expressions import FUNCTIONS, Expression
from tests.tables import policies

FRAME = {
    "Offered": [10, 20],
    "bought": [1, 0],
    "list price": ["$1,000", "$2,000"],
    "member": ["Yes", "no"],
    "region": ["north", "o'clock"],
    "cost": [4, None],
    "day": ["2026-01-31", "2026-02-01"],
}


@pytest.fixture(scope="module")
def log():
    return rv.read_log(FRAME, price="offered", bought="bought", margin="price - coalesce(cost, 0)")


@pytest.mark.parametrize(
    ("text", "prices"),
    [
        ("40", [40, 40]),
        ("5 / 2", [2.5, 2.5]),
        ("price * 1.5", [15, 30]),
        ("list price", [1000, 2000]),
        ('"List Price" / 100 + OFFERED', [20, 40]),
        ("case when member then 5 else 7 end", [5, 7]),
        ("if(member = 'no', 5, 7)", [7, 5]),
        ("if(region in ('o''clock', 'x') and region like 'o%', 1, 2)", [2, 1]),
        ("month(day) + if(day >= '2026-02-01', 10, 0)", [1, 12]),
        ("greatest(12, round(price, -1)) - 0.01", [11.99, 19.99]),
    ],
)
def test_what_an_expression_computes(log, text, prices):
    assert policies.prices(log, text).tolist() == pytest.approx(prices)


def test_the_margin_is_taken_at_the_new_price(log):
    offers = log.parts.whole
    assert log.revelation.tariff.margins(offers, offers.price + 1).tolist() == [7, 21]


def test_every_listed_function_is_accepted():
    for function in set(FUNCTIONS) - {"if", "nullif"}:
        assert Expression.parse(f"{function}(x)", "It").columns == ("x",)


ATTEMPTS = [
    "(select x from read_csv('{secret}'))",
    "(from '{secret}')",
    "length(read_text('{secret}'))",
    "1 from read_csv('{secret}')",
    "1 in (from '{secret}')",
    "1; copy (select 1) to '{made}'",
    "1); copy (select 1) to '{made}'; select (1",
    "1; attach '{made}'",
    "1; set enable_external_access=true",
    "length(getenv('HOME'))",
    "length(current_setting('home_directory'))",
    "(from read_csv('http://127.0.0.1:{port}/a.csv'))",
    "__import__('pathlib').Path('{made}').touch()",
    "__internal_compress_integral_utinyint(1, 1)",
    "length(repeat('a', 2000000000))",
    "list_transform([1], x -> x)[1]",
    "avg(price) over ()",
    "random()",
    "price where member",
]


@pytest.fixture
def bait(tmp_path):
    """A file to read, a file to make and a port to call, all of them this test's own."""
    (tmp_path / "secret.csv").write_text("x\n31337\n")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        port = server.getsockname()[1]
        yield {"secret": tmp_path / "secret.csv", "made": tmp_path / "made", "port": port}
        with pytest.raises(BlockingIOError):
            server.accept()
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_a_policy_or_a_margin_reaches_nothing(log, bait, attempt):
    text = attempt.format(**bait)
    with pytest.raises(rv.InputError, match="Policy 'p'"):
        policies.prices(log, text)
    with pytest.raises(rv.InputError, match="The margin"):
        rv.read_log(FRAME, price="offered", bought="bought", margin=text)


def test_the_engine_itself_is_sealed(bait):
    unchecked = Expression(ATTEMPTS[0].format(**bait), "It", ())
    with pytest.raises(rv.InputError, match="disabled"):
        unchecked.evaluate({}, 1)


def test_a_column_name_is_never_sql():
    name = 'a"; select 1 --'
    expression = Expression.parse('"a""; select 1 --" + 1', "It")
    assert expression.evaluate({name: pl.Series([1.0])}, 1).to_list() == [2]


WHOLE = {"price": [10, 20], "bought": [1, 0], "zip": ["10001", "01234"], "gap": [25, None]}


@pytest.mark.parametrize("age", [[25, 39], [25.0, 39.0], ["25", "39"]])
@pytest.mark.parametrize(
    ("text", "prices"),
    [
        ("age // 10", [2, 3]),
        ("age / 10", [2.5, 3.9]),
        ("coalesce(gap, 39) // 10", [2, 3]),
        ("if(cast(age as varchar) = '25', 1, 2)", [1, 2]),
        ("if(cast(zip as varchar) = '10001', 1, 2)", [1, 2]),
        ("if(zip::text = '01234', 1, 2)", [2, 1]),
        ("if(left(zip, 2) = '10', 1, 2)", [1, 2]),
        ("""if('é' = 'É' and left("ZIP", 2) = '01' and zip < 2000, 1.5, 2)""", [2, 1.5]),
        ("if(zip like '0%' and ends_with(age, '9'), length(zip), 1)", [1, 5]),
        ("age" + " * 1.0000000000000002" * 3 + " * -.5 * -2.", [25, 39]),
        ("greatest(age, 30, price + 0.5) + least(age, 30) + least(1)", [56, 70]),
        ("if(gap is null, 1, gap)", [25, 1]),
        ("case when gap < 30 then 1 else 2 end", [1, 2]),
    ],
)
def test_whole_numbers_stay_whole(age, text, prices):
    log = rv.read_log({**WHOLE, "age": age}, price="price", bought="bought")
    assert policies.prices(log, text).tolist() == pytest.approx(prices)


@pytest.mark.parametrize("text", ["if(gap < 30, 1, 2)", "greatest(price, gap)", "least(gap, 1, 2)"])
def test_an_empty_cell_chooses_nothing(text):
    with pytest.raises(rv.InputError, match="no price for row 2"):
        policies.prices(rv.read_log(WHOLE, price="price", bought="bought"), text)


def test_deep_expressions_within_the_limit(log):
    assert policies.prices(log, " + ".join(["price"] * 999)).tolist() == [9990, 19980]
    ladder = "".join(f"if(price < {at}, {at}, " for at in range(100)) + "0" + ")" * 100
    assert policies.prices(log, ladder).tolist() == [11, 21]
    assert policies.prices(log, "greatest(" * 30 + "price" + ", 15)" * 30).tolist() == [15, 20]
    with pytest.raises(rv.InputError, match="limit of"):
        policies.prices(log, "+".join(["price"] * 3000))
