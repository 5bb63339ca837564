"""Declare, catalogue and simulate the processes by which rewards are revealed."""

from revelation.processes.catalogue import (
    bandit_feedback,
    double_bounded,
    first_price_auction,
    full_information,
    independent_sets,
    newsvendor,
    posted_price,
    second_price_auction,
)
from revelation.processes.log import ProcessLog
from revelation.processes.models import (
    dependent_set_model,
    independent_set_model,
    one_action_model,
    revealed_sets,
)
from revelation.processes.process import Process
from revelation.processes.records import Record

__all__ = [
    "Process",
    "ProcessLog",
    "Record",
    "bandit_feedback",
    "dependent_set_model",
    "double_bounded",
    "first_price_auction",
    "full_information",
    "independent_set_model",
    "independent_sets",
    "newsvendor",
    "one_action_model",
    "posted_price",
    "revealed_sets",
    "second_price_auction",
]
