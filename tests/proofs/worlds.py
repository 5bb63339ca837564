"""Random expressions, each with its value in one small world by plain Python: the brute force."""

import operator
from collections import namedtuple
from fractions import Fraction
from itertools import product

import sympy as sp

from revelation.proofs import Abs, Domain, Max, Min, Table, constants, indicator, total

A = Domain("actions")
(i, j, k), (a, b) = A.indices("i j k"), A.elements("a b")
f, p, m, g = Table("f", A), Table("p", A), Table("m", A, binary=True), Table("g", A, into=A)
x, y, z = constants("x y z")

COMPARE = {
    "==": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "!=": operator.ne,
}
NUMBERS = [Fraction(n, 2) for n in (-2, -1, 0, 0, 1, 1, 2, 2, 4)]
#: What is written, and its value as a function of the variables i and j.
Pair = namedtuple("Pair", "written value")


class World:
    """Up to three actions, with a value for every table and constant."""

    def __init__(self, random):
        self.random, self.actions = random, range(random.randint(1, 3))
        pools = {f: NUMBERS, p: NUMBERS[2:], m: [0, 1], g: self.actions}
        self.tables = {t: [random.choice(pool) for _ in self.actions] for t, pool in pools.items()}
        self.fixed = {c: random.choice(NUMBERS) for c in (x, y)}
        self.fixed |= {element: random.choice(self.actions) for element in (a, b)}
        self.scopes = [{i: m, j: n} for m, n in product(self.actions, repeat=2)]
        #: Parts come again, so that claims are near what the assumptions do prove.
        self.used = []

    def member(self):
        index = self.random.choice([i, i, i, j, a, a, b])
        pair = Pair(index, lambda at: (self.fixed | at)[index])
        return self.entry(g, pair) if self.random.random() < 0.1 else pair

    def entry(self, table, member):
        return Pair(table(member.written), lambda at: self.tables[table][member.value(at)])

    def leaf(self):
        constant, number = self.random.choice([x, y]), self.random.choice(NUMBERS)
        return self.random.choice(
            [
                *(self.entry(table, self.member()) for table in (f, f, p, p, p, m)),
                combined(indicator, lambda u, v: int(u == v), self.member(), self.member()),
                Pair(constant, lambda at: self.fixed[constant]),
                Pair(number + 0 * x, lambda at: number),
                self.random.choice(
                    [Pair(A.size, lambda at: len(self.actions)), self.entry(p, self.member())]
                ),
            ]
        )

    def expression(self, depth):
        if self.used and self.random.random() < 0.4:
            return self.random.choice(self.used)
        if depth == 0:
            self.used.append(self.leaf())
            return self.used[-1]
        u, v = self.expression(depth - 1), self.expression(self.random.randrange(depth))
        forms = [
            *(
                lambda o=o: combined(o, o, u, v)
                for o in (operator.add, operator.sub, operator.mul) * 2
            ),
            lambda: combined(operator.truediv, lambda s, t: Fraction(s) / t, u, v),
            lambda: combined(lambda s: s**2, lambda s: s * s, u),
            lambda: combined(Min, min, u, v),
            lambda: combined(Max, max, u, v),
            lambda: combined(Abs, abs, u),
            lambda: combined(indicator, int, self.comparison(u, v)),
            *[lambda: self.total(u)] * 3,
            lambda: self.total(u, self.comparison(v, self.leaf())),
        ]
        self.used.append(self.random.choice(forms)())
        return self.used[-1]

    def total(self, term, where=None):
        index = self.random.choice([i, i, j])
        where = where or Pair(None, lambda at: True)
        parts = sp.Tuple(term.written, where.written if where.written is not None else 0)
        if any(index in inner.variables for inner in parts.atoms(sp.Sum)):
            return term

        def value(at):
            scopes = (at | {index: action} for action in self.actions)
            return sum(term.value(scope) for scope in scopes if where.value(scope))

        return Pair(total(term.written, index, where=where.written), value)

    def comparison(self, left, right, relation=None):
        relation = relation or self.random.choice(list(COMPARE))
        return combined(
            lambda s, t: sp.Rel(s, t, relation, evaluate=False), COMPARE[relation], left, right
        )

    def true(self, condition):
        """Whether it is defined and holds for all values of its variables."""
        try:
            return all(condition.value(scope) for scope in self.scopes)
        except ZeroDivisionError:
            return False

    def assumption(self):
        """A condition that is true in this world."""
        while True:
            left, number = (
                self.expression(self.random.randint(0, 2)),
                self.random.choice(NUMBERS[2:]),
            )
            right = self.random.choice([self.expression(0), Pair(number, lambda at, n=number: n)])
            options = [self.comparison(left, right, relation) for relation in COMPARE]
            if self.random.random() < 0.2:
                premise = self.comparison(self.expression(0), self.expression(0))
                options = [implication(premise, option) for option in options]
            true = [o for o in options if self.true(o) and o.written not in (sp.true, sp.false)]
            if true:
                return self.random.choice(true[:2]).written

    def falsehoods(self):
        """Two sides, and the weakest relations that fail between them somewhere in this world."""
        left, right = (
            self.expression(self.random.randint(0, 2)),
            self.expression(self.random.randint(0, 1)),
        )
        false = [r for r in ("<=", ">=", "!=") if not self.true(self.comparison(left, right, r))]
        return left.written, false, right.written


def combined(write, evaluate, *pairs):
    written = write(*(pair.written for pair in pairs))
    return Pair(written, lambda at: evaluate(*(pair.value(at) for pair in pairs)))


def implication(premise, consequence):
    written = sp.Implies(premise.written, consequence.written)
    return Pair(written, lambda at: not premise.value(at) or consequence.value(at))
