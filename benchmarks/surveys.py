"""Willingness to pay in published surveys, beside DCchoice's parametric figures.

python -m benchmarks.surveys
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import revelation as rv

DATA = Path(__file__).parents[2] / "shared" / "data"
#: Each file, and whether its second bids are used.
SURVEYS = [
    *((name, False) for name in ("naturalpark", "carson_sb", "kristrom", "albemarle_pamlico")),
    *((name, True) for name in ("naturalpark", "carson_db", "albemarle_pamlico")),
]
FITS = {
    False: ["sbchoice logistic", "sbchoice log-logistic"],
    True: ["dbchoice log-logistic", "dbchoice weibull"],
}


def followed_up(first: Any, second: Any, yes_first: Any, yes_second: Any) -> dict[str, Any]:
    """The interval that two offers leave."""
    bids, yes = np.array([first, second], float), np.array([yes_first, yes_second], bool)
    return {
        "lower": np.where(yes, bids, -np.inf).max(0),
        "upper": np.where(yes, np.inf, bids).min(0),
    }


def answers(first: Any, higher: Any, lower: Any, answer: Any) -> dict[str, Any]:
    yes = answer.str[0] == "y"
    return followed_up(first, np.where(yes, higher, lower), yes, answer.str[1] == "y")


def survey(folder: Path, name: str, double: bool) -> Any:
    d = pd.read_csv(folder / f"{name}.csv")
    if name == "carson_sb":
        d = d.melt("T1", var_name="answer", value_name="n")
        return rv.read_log(d, price="T1", bought="answer", count="n")
    if not double:
        d["yes"] = d["R1"] if "R1" in d else d["answers"].str[0]
        return rv.read_log(d, price="bid1", bought="yes")
    if name == "carson_db":
        d = d.melt(["T1", "TU", "TL"], value_name="n")
        columns = {**answers(d.T1, d.TU, d.TL, d.variable), "n": d.n}
    elif name == "naturalpark":
        columns = {**answers(d.bid1, d.bidh, d.bidl, d.answers), "n": np.ones(len(d))}
    else:
        columns = {**followed_up(d.bid1, d.bid2, d.R1, d.R2), "n": np.ones(len(d))}
    return rv.read_log(columns, lower="lower", upper="upper", count="n")


def main() -> None:
    reference = pd.read_csv(DATA / "reference_numbers.csv").set_index(
        ["dataset", "method", "quantity"]
    )
    theirs = reference.value.to_dict()
    columns = (f"{name}: bounds | Ours | DCchoice" for name in ("Median", "Capped mean"))
    print(f"| Survey | Bids | {' | '.join(columns)} |")
    print("|---" * 8 + "|")
    for name, double in SURVEYS:
        paid = rv.demand_curve(survey(DATA, name, double), 10).willingness_to_pay
        cells = [f"`{name}`", str(1 + double)]
        for ours, quantity in (("median", "median"), ("capped_mean", "mean_trunc")):
            figure, bounds = getattr(paid, ours), getattr(paid, f"{ours}_bounds")
            fitted = (theirs.get((name, method, quantity)) for method in FITS[double])
            cells += [
                f"{bounds.low:.0f} to {bounds.high:.0f}",
                f"{figure.estimate:.0f} [{figure.lower:.0f}, {figure.upper:.0f}]",
                ", ".join(f"{x:.0f}".replace("-", "−") for x in fitted if x is not None),
            ]
        print("| " + " | ".join(cells) + " |")


if __name__ == "__main__":
    main()
