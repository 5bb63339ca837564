"""The errors that a user is meant to see. The command prints each as one message."""


class InputError(ValueError):
    """The log, a policy or an option is unusable. The message gives the cause and the remedy."""


class ConvergenceError(RuntimeError):
    """Inference did not converge and could not be repaired, so there is no answer to give."""
