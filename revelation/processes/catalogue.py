"""Well-known processes. In each, `logging` and `contexts` are as in `Process`.

Where the hidden quantity is ordered, reward vectors run from its lowest value to its highest.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping
from itertools import product
from typing import Any

from revelation.errors import InputError
from revelation.processes.exact import labels, number
from revelation.processes.offers import offer, refuse_ties
from revelation.processes.price_lists import PriceList
from revelation.processes.process import Process
from revelation.processes.rules import MOST_ACTIONS

Reward = Mapping[Any, Any]


def bandit_feedback(
    actions: Iterable[Hashable],
    logging: Any = "uniform",
    *,
    rewards: Any = None,
    contexts: Any = None,
) -> Process:
    """S: the logged action's reward alone. By default every vector of 0s and 1s is possible."""
    return _unordered(actions, rewards, logging, lambda action, reward: {action}, contexts)


def independent_sets(
    actions: Iterable[Hashable],
    sets: Mapping[frozenset[Hashable], Any],
    logging: Any = "uniform",
    *,
    rewards: Any = None,
    contexts: Any = None,
) -> Process:
    """𝒮: a set drawn from `{frozenset: probability}`, whatever the action and the rewards."""
    return _unordered(actions, rewards, logging, lambda action, reward: sets, contexts)


def full_information(
    actions: Iterable[Hashable],
    logging: Any = "uniform",
    *,
    rewards: Any = None,
    contexts: Any = None,
) -> Process:
    """Every action's reward, as in supervised learning."""
    return _unordered(actions, rewards, logging, lambda action, reward: set(reward), contexts)


def feedback_graph(
    graph: Mapping[Hashable, Iterable[Hashable]],
    logging: Any = "uniform",
    *,
    rewards: Any = None,
    contexts: Any = None,
) -> Process:
    """An action reveals the rewards of `graph[action]`, which need not include its own."""
    if not isinstance(graph, Mapping):
        raise InputError(f"graph maps each action to those that it reveals, not {graph!r}.")
    return _unordered(graph, rewards, logging, lambda action, reward: graph[action], contexts)


def posted_price(
    prices: Iterable[Any], logging: Any = "uniform", *, cost: Any = 0, contexts: Any = None
) -> Process:
    """A sale reveals every lower price, and a refusal every higher one.

    The valuation is under every price, or equal to one of them. A sale earns price − cost.
    """
    grid, margins = _sales(prices, cost)
    return PriceList(grid, margins, logging, offer(grid), contexts, _less(cost))


def double_bounded(
    prices: Iterable[Any], logging: Any = "uniform", *, cost: Any = 0, contexts: Any = None
) -> Process:
    """A posted price, then a second offer: the next price up after a yes, or down after a no."""
    grid, margins = _sales(prices, cost)
    first = offer(grid)

    def reveal(price: Any, reward: Reward) -> frozenset[Any]:
        second = grid.index(price) + (1 if reward[price] else -1)
        return first(price, reward) | first(grid[min(max(second, 0), len(grid) - 1)], reward)

    return PriceList(grid, margins, logging, reveal, contexts, _less(cost), follow_up=True)


def first_price_auction(
    bids: Iterable[Any], value: Any, logging: Any = "uniform", *, contexts: Any = None
) -> Process:
    """A winner pays the bid. A win reveals every higher bid, and a loss every lower one.

    The market price is one of the bids, which then wins, or above them all.
    """
    grid, surplus = _bids(bids, value)
    rewards = [[surplus[b] * (b >= market) for b in grid] for market in grid] + [[0] * len(grid)]
    return Process(grid, rewards, logging, offer(grid[::-1]), contexts)


def second_price_auction(
    bids: Iterable[Any], value: Any, logging: Any = "uniform", *, contexts: Any = None
) -> Process:
    """A winner pays the market price, and so learns everything. A loss reveals every lower bid.

    The market price is one of the bids, which then wins, or above them all.
    """
    # A win that earns 0 at the top bid looks like a loss there, and both reveal everything.
    grid, surplus = _bids(bids, value, top_may_tie=True)
    rewards = [[surplus[m] * (b >= m) for b in grid] for m in grid] + [[0] * len(grid)]

    def reveal(bid: Any, reward: Reward) -> Iterable[Any]:
        return grid if reward[bid] else grid[: grid.index(bid) + 1]

    return Process(grid, rewards, logging, reveal, contexts)


def newsvendor(
    stocks: Iterable[Any], price: Any, cost: Any, logging: Any = "uniform", *, contexts: Any = None
) -> Process:
    """Stock left over shows the demand. Selling out reveals only the smaller stocks.

    Demand is 0 or one of the stocks, and the reward is price·min(stock, demand) − cost·stock.
    """
    grid, units = _grid(stocks, "stocks")
    price, cost = number(price, "price"), number(cost, "cost")
    if price <= 0 or grid[0] < 0:
        raise InputError("The price must be above 0, and no stock below 0.")
    demands = sorted({0, *units.values()})
    rewards = [[price * min(s, d) - cost * s for s in units.values()] for d in demands]

    def reveal(stock: Any, reward: Reward) -> Iterable[Any]:
        sold_out = reward[stock] == (price - cost) * units[stock]
        return grid[: grid.index(stock) + 1] if sold_out else grid

    return Process(grid, rewards, logging, reveal, contexts)


def _unordered(actions: Any, rewards: Any, logging: Any, reveal: Any, contexts: Any) -> Process:
    names = labels(actions, "actions", MOST_ACTIONS)
    rewards = product((0, 1), repeat=len(names)) if rewards is None else rewards
    return Process(names, rewards, logging, reveal, contexts)


def _grid(amounts: Any, what: str) -> tuple[list[Any], dict[Any, Any]]:
    """The amounts in rising order, and each as an exact number."""
    exact = {a: number(a, f"Each of the {what}") for a in labels(amounts, what, MOST_ACTIONS)}
    return sorted(exact), dict(sorted(exact.items()))


def _sales(prices: Any, cost: Any) -> tuple[list[Any], list[Any]]:
    grid, exact = _grid(prices, "prices")
    sold = [price - number(cost, "cost") for price in exact.values()]
    refuse_ties(sold, f"One of the prices equals the cost, {cost}")
    return grid, sold


def _bids(bids: Any, value: Any, top_may_tie: bool = False) -> tuple[list[Any], dict[Any, Any]]:
    grid, exact = _grid(bids, "bids")
    surplus = {bid: number(value, "value") - amount for bid, amount in exact.items()}
    checked = grid[:-1] if top_may_tie else grid
    refuse_ties([surplus[bid] for bid in checked], f"One of the bids equals the value, {value}")
    return grid, surplus


def _less(cost: Any) -> str | None:
    """The margin, as `read_log` takes it."""
    return f"price - ({float(amount)})" if (amount := number(cost, "cost")) else None
