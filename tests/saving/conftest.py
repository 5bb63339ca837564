from tests.reporting.conftest import bandit, columns, log, pricing, process

__all__ = ["bandit", "columns", "log", "pricing", "process"]
