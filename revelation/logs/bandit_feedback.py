"""Open Bandit Pipeline's feedback dict."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from revelation.errors import InputError
from revelation.logs.bandit import Roles, preset
from revelation.logs.bandit_actions import MAX_ACTIONS, read_chances, summing_to_one
from revelation.logs.bandit_log import BanditLog
from revelation.logs.bandit_policies import at_positions, numbers
from revelation.tables.features import feature_names
from revelation.tables.sources import matrix_columns, read_table


def read_feedback(feedback: Mapping[str, Any], roles: Roles) -> BanditLog:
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
    if len(log.actions) > size:
        table.refuse("action", ~np.isin(table.numbers("action"), actions), f"is not in {actions}")
    if "position" in columns:
        log = replace(log, position=table.counts("position").astype(np.intp))
    if feedback.get("pi_b") is None:
        return log
    matrix = at_positions(numbers(feedback["pi_b"], "pi_b"), log, "pi_b")
    if matrix.shape != (len(log), size):
        raise InputError(f"pi_b has shape {matrix.shape}, not {(len(log), size)}.")
    chances = read_chances(dict(enumerate(matrix.T)), table, log.actions, "pi_b")
    logging = summing_to_one(chances, "pi_b")
    propensity = log.chance(logging)
    table.refuse("action", propensity == 0, "has probability 0 under pi_b")
    if log.propensity is None:
        return replace(log, logging=logging, propensity=propensity)
    table.refuse("pscore", ~np.isclose(log.propensity, propensity, 0.01), "differs from pi_b")
    return replace(log, logging=logging)
