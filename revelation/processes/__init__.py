"""Declare, catalogue and simulate the processes by which rewards are revealed.

The names are in `__init__.pyi`. They load on first use, since most of them need SymPy.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
