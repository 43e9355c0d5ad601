"""How numeric loops are compiled."""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(signature: str | None = None) -> Callable[[Function], Function]:
    """Compiles with numba, and caches on disk.

    A kernel that Python calls states its signature, so that it is compiled on import and not on a live
    stream's first record. There is no fastmath: the order of summation must not depend on the processor.
    """
    compiler = njit(signature, cache=True, nogil=True, error_model="numpy")
    return cast(Callable[[Function], Function], compiler)
