from revelation.proofs import Derivation, Step


def one_step(start, relation, line, *assumed):
    assumptions = {f"assumption {at}": each for at, each in enumerate(assumed)}
    return Derivation("A step", start, [Step(line, "", list(assumptions), relation)], assumptions)
