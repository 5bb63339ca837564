"""Work in threads, since compiling, JAX and NumPy all release the interpreter."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from revelation.progress import track

Item = TypeVar("Item")
Answer = TypeVar("Answer")
#: Each thread holds a block of rows, so this also caps the memory.
_MOST = 8
_libraries = cache(ThreadpoolController)


def each(
    work: Callable[[Item], Answer], items: Iterable[Item], description: str
) -> Iterator[Answer]:
    """The answers in order, under a progress bar."""
    pool = ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST))
    try:
        with _libraries().limit(limits=1, user_api="blas"):
            jobs = [pool.submit(work, item) for item in items][::-1]
            for _ in track(range(len(jobs)), description):
                yield jobs.pop().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
