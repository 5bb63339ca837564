"""Plots and the HTML report, as functions of a result."""

from revelation.reporting.decision_plots import plot_frontier
from revelation.reporting.model_plots import plot_predictive, plot_prior
from revelation.reporting.page import report
from revelation.reporting.policy_plots import plot_inclusion, plot_ladder, plot_support
from revelation.reporting.price_plots import plot_demand, plot_revenue

__all__ = [
    "plot_demand",
    "plot_frontier",
    "plot_inclusion",
    "plot_ladder",
    "plot_predictive",
    "plot_prior",
    "plot_revenue",
    "plot_support",
    "report",
]
