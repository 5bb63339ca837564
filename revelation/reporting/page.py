"""One self-contained HTML page, for someone who is no statistician."""

from __future__ import annotations

import io
import warnings
from base64 import b64encode
from collections.abc import Callable
from importlib.metadata import version
from itertools import takewhile
from typing import Any

import matplotlib.style
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.figure import Figure

from revelation.display import Grid, printable
from revelation.errors import InputError
from revelation.evaluation import summary, verdicts
from revelation.keywords import known_keywords
from revelation.progress import track
from revelation.reporting import canvas, wording
from revelation.reporting.decision_plots import plot_frontier
from revelation.reporting.market import has_prices
from revelation.reporting.model_plots import plot_predictive, plot_prior
from revelation.reporting.policy_plots import checked, plot_ladder, plot_support
from revelation.reporting.price_plots import draw_curve, plot_demand, plot_revenue
from revelation.tables.writing import Place, atomic, writable

_ANY_LOG = {"ladder": plot_ladder, "support": plot_support}
_PRICES = {
    "demand": plot_demand,
    "revenue": plot_revenue,
    "prior": plot_prior,
    "predictive": plot_predictive,
}
#: In inches. A plot that only shrank to fit a phone could not be read there.
_WIDTHS = {"wide": 7.2, "narrow": 3.9}
_PAGES = Environment(
    loader=PackageLoader("revelation.reporting", ""),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_PAGES.globals["version"] = version("revelation-ope")
_PAGES.filters["sentence"] = wording.sentence
_PAGES.tests["table"] = lambda block: isinstance(block, Grid)


@known_keywords
def report(answer: Any, path: Place) -> None:
    """Write the result as a page: the answer, what the data show, the assumptions and the checks.

    The page has no scripts, loads nothing, and holds no customer's row.

    Args:
        answer: From `evaluate`, `demand_curve`, `optimize` or `load`.
        path: A file name that ends in .html.
    """
    writable(path, suffix=".html")
    page = _curve_page(answer) if hasattr(answer, "willingness_to_pay") else _result_page(answer)
    with atomic(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _curve_page(curve: Any) -> str:
    deciding = curve.per_customer or curve
    drawn = deciding.latest or deciding
    forms = {f: _picture(draw_curve, drawn, width, canvas.HEIGHT) for f, width in _WIDTHS.items()}
    return _PAGES.get_template("curve.html").render(
        headline="Demand, elasticity and willingness to pay",
        document=curve.document(),
        pictures={"demand": forms},
        left_out={},
    )


def _result_page(answer: Any) -> str:
    chosen = hasattr(answer, "winners_curse")
    result = checked(answer.result if chosen else answer)
    prices = has_prices(result)
    # A saved result's figures per customer have no log.
    drawn = result.deciding if has_prices(result.deciding) or not prices else result
    plots: dict[str, Callable[..., Any]] = {**_ANY_LOG, **(_PRICES if prices else {})}
    if chosen:
        plots["frontier"] = lambda _, ax: plot_frontier(answer, ax)
    pictures, left_out = {}, {}
    for name in track(list(plots), "Drawing the report"):
        by_policy = name == "ladder" or (name == "support" and not prices)
        height = canvas.rows_height(len(result.with_baseline)) if by_policy else canvas.HEIGHT
        try:
            pictures[name] = {
                form: _picture(plots[name], drawn, width, height) for form, width in _WIDTHS.items()
            }
        except InputError as error:  # A margin that is defined only at some prices, say.
            left_out[name] = str(error)
    reading = verdicts.Reading(result.deciding)
    headline, *opening = reading.headline(), *reading.answer()
    cautions = answer.warnings if chosen else []
    if chosen:  # A recommendation opens with its own sentences.
        headline, *opening = (s for s in takewhile(bool, answer.document()) if s not in cautions)
    return _PAGES.get_template("page.html").render(
        result=result,
        reading=reading,
        headline=headline,
        answer=opening,
        notes=list(dict.fromkeys([*cautions, *result.cautions])),
        latest=list(summary.latest_period(result.deciding)),
        further=list(summary.further(result)),
        checks=list(wording.checks(result)),
        document=[*answer.document(), *result.estimators.document()],
        words=verdicts,
        fraction=summary.fraction,
        pictures=pictures,
        left_out=left_out,
        prices=prices,
    )


def _picture(plot: Callable[..., Any], result: Any, width: float, height: float) -> str:
    """SVG in which text stays text, so that the browser's fonts draw any script."""
    drawn, style = io.BytesIO(), {"svg.fonttype": "none", "svg.hashsalt": "revelation"}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure = Figure((width, height), layout="constrained")
        plot(result, ax=figure.add_subplot())
        figure.savefig(drawn, format="svg", metadata={"Date": None, "Creator": None})
    return f"data:image/svg+xml;base64,{b64encode(drawn.getvalue()).decode()}"
