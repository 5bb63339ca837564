"""What the terminal shows first, how it rounds, and how plots are scaled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import revelation as rv
from revelation.cli.app import main
from revelation.display import decimals_for, number

TABLE = {"price": [49, 49, 59, 59], "bought": [1, 0] * 2, "n": [800, 19_200, 780, 19_220]}


@pytest.fixture(scope="module")
def result():
    log = rv.read_log(TABLE, price="price", bought="bought", count="n")
    return rv.evaluate(log, {"up": 59, "far": 400}, baseline=49, volume=2e6)


def test_the_decision_comes_first_then_the_verdicts_and_then_the_ladder(result):
    text = str(result)
    assert text.startswith("“up” would earn about 0.")
    [line] = [line for line in text.splitlines() if "Earns more" in line]
    assert line.split()[0] == "up"
    assert f"{100 * result['up'].relative_lift.estimate:+.1f}%" in line
    assert text.index("Earns more") < text.index("2,000,000 customers") < text.index("sharp bounds")
    assert "IPS" not in text


def test_the_other_estimators_come_on_request(tmp_path, capsys):
    file = tmp_path / "log.csv"
    file.write_text("price,bought\n" + "49,1\n49,0\n59,0\n59,1\n" * 10)
    for more in ([], ["--estimators"]):
        main(["evaluate", str(file), "--price=price", "--bought=bought", "--policy=59", *more])
        assert ("SNIPS" in capsys.readouterr().out) == bool(more)


def test_a_wide_interval_does_not_round_a_figure_away():
    assert number(1.89, decimals_for([30], [1.89])) == "1.89"
    assert number(-0.05, 0, "+") == "-0.05"
    assert number(1e-17, 2, "+") == "0.00"


@given(st.floats(1e-3, 1e6), st.sampled_from([-1, 1]), st.integers(0, 4))
def test_rounding_keeps_the_sign(size, sign, digits):
    assert sign * float(number(sign * size, digits, "+")) > 0


@pytest.mark.parametrize("plot", ["ladder", "demand", "revenue"])
def test_a_bound_that_runs_off_the_axis_gets_an_arrow(result, plot):
    near = rv.evaluate(result.log, {"up": 59}, baseline=49)
    ax = getattr(rv.reporting, f"plot_{plot}")(near, ax=Figure().add_subplot())
    limits = ax.get_xlim() if plot == "ladder" else ax.get_ylim()
    assert limits[1] < (0.08 if plot == "demand" else 4)
    arrows = [a.get_offsets() for a in ax.collections if a.get_label() == "_arrows"]
    assert limits[1] in [point[int(plot != "ladder")] for some in arrows for point in some]
