"""Well-known processes whose hidden types are not reward vectors.

In each, `logging` and `contexts` are as in `Process`.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, combinations, product
from typing import Any, NamedTuple

from revelation.errors import InputError
from revelation.processes.exact import expression, labels, number
from revelation.processes.process import Process
from revelation.processes.rules import MOST_ACTIONS


class Unit(NamedTuple):
    #: The treatment taken in each arm, and the outcome under each treatment.
    takes: tuple[int, ...]
    outcome: tuple[int, ...]


class Customer(NamedTuple):
    valuation: Any
    #: The price that this customer is quoted at each level of the instrument.
    quoted: tuple[Any, ...]


class Case(NamedTuple):
    #: Whether each judge would accept it, and the label that acceptance would show.
    accepted: tuple[int, ...]
    label: int


def instrument(
    logging: Any = "uniform",
    *,
    arms: int = 2,
    treatments: int = 2,
    outcomes: int = 2,
    contexts: Any = None,
) -> Process:
    """A trial with non-compliance. The arm acts on the outcome only through the treatment.

    The signal is (treatment, outcome), each counted from 0, and the reward is the outcome.
    """
    arm, treatment, outcome = map(_levels, (arms, treatments, outcomes))
    units = (
        Unit(takes, responses)
        for takes in product(treatment, repeat=len(arm))
        for responses in product(outcome, repeat=len(treatment))
    )

    def observe(z: int, unit: Unit) -> tuple[int, int]:
        return unit.takes[z], unit.outcome[unit.takes[z]]

    return Process.from_types(arm, units, logging, observe, lambda z, u: observe(z, u)[1], contexts)


def instrumented_price(
    prices: Iterable[Any], logging: Any = "uniform", *, arms: int = 2, contexts: Any = None
) -> Process:
    """The price may depend on the valuation in any way, and on a random arm, such as a cost shock.

    The valuation is 0 or one of the prices. The signal is (price, bought), and the reward revenue.
    """
    grid, arm = _rising(prices, "prices"), _levels(arms)
    if grid[0] <= 0:
        raise InputError("Every price must be above 0.")
    customers = (Customer(v, quoted) for v in [0, *grid] for quoted in product(grid, repeat=arms))

    def observe(z: int, customer: Customer) -> tuple[Any, int]:
        return customer.quoted[z], int(customer.valuation >= customer.quoted[z])

    def revenue(z: int, customer: Customer) -> Any:
        price, bought = observe(z, customer)
        return price * bought

    return Process.from_types(arm, customers, logging, observe, revenue, contexts)


def menu(
    menus: Mapping[Hashable, Mapping[Hashable, Any]],
    logging: Any = "uniform",
    *,
    contexts: Any = None,
) -> Process:
    """Each action shows `{product: price}`, and the customer takes the best offer, or none.

    A type ranks the (product, price) offers that beat buying nothing, with a product's lower prices
    first. The signal is the product or None, and the reward is its price.
    """
    if not isinstance(menus, Mapping) or not all(isinstance(m, Mapping) for m in menus.values()):
        raise InputError(f"menus is {{name: {{product: price}}}}, not {menus!r}.")
    products = dict.fromkeys(chain(*menus.values()))
    if None in products:
        raise InputError("None is the signal for buying nothing. Leave it out of the menus.")
    prices = {p: _rising({m[p] for m in menus.values() if p in m}, "prices") for p in products}

    def rankings(best: tuple[Any, ...], left: Mapping[Hashable, list[Any]]) -> Iterator[Any]:
        yield best
        for item, rest in left.items():
            if rest:
                yield from rankings((*best, (item, rest[0])), {**left, item: rest[1:]})

    def chosen(name: Hashable, ranking: Any) -> Hashable:
        return next((item for item, price in ranking if menus[name].get(item) == price), None)

    def revenue(name: Hashable, ranking: Any) -> Any:
        return menus[name].get(chosen(name, ranking), 0)

    return Process.from_types(menus, rankings((), prices), logging, chosen, revenue, contexts)


def selective_labels(judges: int, logging: Any = "uniform", *, contexts: Any = None) -> Process:
    """A case goes to a random judge, and its label, 0 or 1, is seen only if the judge accepts it.

    The signal is the label or None. The reward is the label of an accepted case, and else 0.
    """
    bench = _levels(judges)
    cases = (Case(each, label) for each in product((0, 1), repeat=judges) for label in (0, 1))
    return Process.from_types(
        bench,
        cases,
        logging,
        lambda judge, case: case.label if case.accepted[judge] else None,
        lambda judge, case: case.label * case.accepted[judge],
        contexts,
    )


def randomised_response(q: Any, logging: Any = "uniform", *, contexts: Any = None) -> Process:
    """Warner's survey. The type is 0 or 1, and the signal equals it with probability q."""
    truthful = expression(q, "q")

    def observe(action: str, member: int) -> dict[int, Any]:
        return {member: truthful, 1 - member: 1 - truthful}

    return Process.from_types(["ask"], [0, 1], logging, observe, None, contexts)


def cascade(
    rankings: Iterable[Sequence[Hashable]], logging: Any = "uniform", *, contexts: Any = None
) -> Process:
    """The user reads down a ranking, clicks the first attractive item, and leaves.

    A type is the tuple of attractive items. The signal is the clicked item or None, and the reward
    is 1 for a click.
    """
    if isinstance(rankings, Iterable):
        rankings = (labels(ranking, "items of a ranking", MOST_ACTIONS) for ranking in rankings)
    shown = labels(rankings, "rankings", MOST_ACTIONS)
    items = list(dict.fromkeys(chain(*shown)))
    if None in items:
        raise InputError("None is the signal for no click. Leave it out of the rankings.")
    users = chain.from_iterable(combinations(items, size) for size in range(len(items) + 1))

    def click(ranking: Sequence[Hashable], attractive: Any) -> Hashable:
        return next((item for item in ranking if item in attractive), None)

    return Process.from_types(
        shown, users, logging, click, lambda r, user: click(r, user) is not None, contexts
    )


def right_censoring(
    times: Iterable[Any], logging: Any = "uniform", *, contexts: Any = None
) -> Process:
    """The action is when follow-up ends. The type is the event's time: one of `times`, or infinity.

    The signal is (time, 1) for an event up to and at the end, and else (end, 0).
    """
    grid = _rising(times, "times")

    def observe(end: Any, time: Any) -> tuple[Any, int]:
        return min(time, end), int(time <= end)

    return Process.from_types(grid, [*grid, float("inf")], logging, observe, None, contexts)


def _levels(count: Any) -> range:
    if not isinstance(count, int) or not 1 <= count <= MOST_ACTIONS:
        raise InputError(f"Expected a count from 1 to {MOST_ACTIONS:,}, not {count!r}.")
    return range(count)


def _rising(amounts: Any, what: str) -> list[Any]:
    return sorted(
        labels(amounts, what, MOST_ACTIONS), key=lambda a: number(a, f"Each of the {what}")
    )
