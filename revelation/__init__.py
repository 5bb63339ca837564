"""What a new policy would earn: what a log identifies, and what the prior adds.

The names are in `__init__.pyi`. They load on first use, so that importing the package imports
neither JAX nor SymPy.
"""

import os
import warnings

import lazy_loader

# In Jupyter, importing NumPyro asks for ipywidgets, for a progress bar that is never used here.
warnings.filterwarnings("ignore", "IProgress not found", module="tqdm")

__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
# Without the folders, so that a star import brings only the verbs and their types.
__all__ = [name for name in _names if name not in os.listdir(__path__[0])]
