"""Open Bandit Pipeline's feedback dict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from revelation.errors import InputError
from revelation.logs.action_policies import at_positions, numbers
from revelation.logs.actions import MAX_ACTIONS, read_probabilities, summing_to_one
from revelation.logs.roles import Roles
from revelation.processes.kinds.unordered import GeneralLog
from revelation.reading.presets import preset
from revelation.tables.features import feature_names
from revelation.tables.sources import matrix_columns, read_table


def read_feedback(feedback: Mapping[str, Any], roles: Roles) -> GeneralLog:
    """The columns are action, reward, pscore, position, and x0, x1, … for the context."""
    size = feedback["n_actions"]
    if not isinstance(size, Integral) or not 0 < int(size) <= MAX_ACTIONS:
        raise InputError(f"n_actions must be a whole number up to {MAX_ACTIONS:,}, not {size!r}.")
    keys = ["action", "reward", "pscore", "position"]
    columns = {key: feedback[key] for key in keys if feedback.get(key) is not None}
    context: list[str] = ["position"] * ("position" in columns)
    if feedback.get("context") is not None:
        matrix = numbers(feedback["context"], "context")
        if matrix.ndim != 2:
            raise InputError(f"context must be rounds × features, but has shape {matrix.shape}.")
        columns |= (named := matrix_columns(matrix))
        context += feature_names(list(named))
    table = read_table(columns, ())
    actions = range(int(size))
    fixed = {"action": "action", "reward": "reward", "propensity": "pscore"}
    if "pscore" not in columns:
        del fixed["propensity"]
    log = preset(roles, table, context, actions, **fixed)
    rows = log.in_memory("A feedback dict")
    if len(log.revelation.actions) > size:
        table.refuse("action", ~np.isin(table.numbers("action"), actions), f"is not in {actions}")
    if "position" in columns:
        rows = replace(rows, position=table.counts("position").astype(np.intp))
    if feedback.get("pi_b") is not None:
        matrix = at_positions(numbers(feedback["pi_b"], "pi_b"), rows, "pi_b")
        if matrix.shape != (len(rows), size):
            raise InputError(f"pi_b has shape {matrix.shape}, not {(len(rows), size)}.")
        given = read_probabilities(dict(enumerate(matrix.T)), table, log.revelation.actions, "pi_b")
        logging = summing_to_one(given, "pi_b")
        propensity = rows.probability(logging)
        table.refuse("action", propensity == 0, "has probability 0 under pi_b")
        if rows.propensity is not None:
            table.refuse(
                "pscore", ~np.isclose(rows.propensity, propensity, 0.01), "differs from pi_b"
            )
            propensity = rows.propensity
        rows = replace(rows, logging=logging, propensity=propensity)
    return log.map(lambda _: rows)
