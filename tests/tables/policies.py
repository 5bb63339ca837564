from revelation.logs.policies import Policy


def prices(log, rule):
    """Each row's price under a policy named p."""
    policy = log.revelation.checked(log, Policy("p", rule))
    return log.revelation.choice(log.parts.whole, policy).price
