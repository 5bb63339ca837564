"""Results and fits to netCDF files, and back. The format is set out in docs/reports.md.

Each part is written under the format's own names, one field at a time, so that classes can change
while files stay as they are. A change to what is written needs a new `container.VERSION`, and the
readers must still take every earlier one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

from revelation.errors import InputError
from revelation.evaluation.result import Result
from revelation.keywords import known_keywords
from revelation.saving import container, logs, results
from revelation.tables.writing import Place, writable


@known_keywords
def save(what: Any, path: Place, *, rows: bool = False) -> None:
    """Write a result, a curve, a recommendation or a fit to one netCDF file, whole or not at all.

    Args:
        what: From `evaluate`, `demand_curve`, `optimize` or `fit`. A price log's result is saved
            with its fit, and a recommendation with its candidates and its policy too.
        path: A file name that ends in .nc.
        rows: Also save the price log, with every column, and each policy's price for each row.
    """
    writable(path, suffix=".nc")
    if hasattr(what, "willingness_to_pay"):
        if rows:
            raise InputError("A demand curve is saved as its figures alone. Leave out rows.")
        return container.write(path, {"curve": what.to_dict()}, None)
    document = {}
    if hasattr(what, "winners_curse"):
        document["recommendation"], what = _late("recommendations").dump(what), what.result
    result = what if isinstance(what, Result) else None
    fit = result.fit if result else what
    if rows:
        document["log"] = logs.dump(result)
    if result:
        document["result"] = results.dump(result, rows)
    if fit is not None or not result:
        document["fit"] = _late("fits").dump(fit)
    container.write(path, document, result.datatree if result and result.draws else None)


@known_keywords
def load(
    path: Place,
    *,
    log: Any = None,
    family: Callable[..., Any] | Sequence[Callable[..., Any]] = (),
) -> Any:
    """Open what `save` wrote. Nothing in the file is ever run as code.

    Args:
        path: The file.
        log: The price log again, which a result needs for its plots against price and its
            inclusion probabilities, unless it was saved with its rows.
        family: Your own demand models again, where the fit used any.
    """
    with container.opened(path) as (document, draws):
        if "curve" in document and log is None:
            return _late("curves").restore(document["curve"])
        families = [family] if callable(family) else list(family)
        fit = _late("fits").restore(document["fit"], families) if "fit" in document else None
        if log is None and "log" in document:
            log = logs.restore(document["log"])
        result = results.restore(document["result"], draws) if "result" in document else None
        result, found = result and replace(result, fit=fit), None
        if "recommendation" in document:
            found = _late("recommendations").restore(document["recommendation"], result, families)
    if log is not None:
        if fit is None:
            raise InputError(
                "Only the result of a price log can be given its log again. Leave out log."
            )
        log = _late("fits").check_log(fit, log)
    if result is None:
        return fit
    if found is None:
        return results.with_log(result, log)
    return replace(found, result=results.with_log(found.result, log))


def _late(module: str) -> Any:
    """Imported late, because only a fit needs JAX."""
    return import_module(f"revelation.saving.{module}")
