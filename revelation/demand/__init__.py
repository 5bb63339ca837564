"""Demand under monotone priors: the families, their inference, and the nonparametric curve."""

from revelation.demand import priors
from revelation.demand.design import Customers
from revelation.demand.families import FAMILIES
from revelation.demand.grid import Prices
from revelation.demand.model import model

__all__ = ["FAMILIES", "Customers", "Prices", "model", "priors"]
