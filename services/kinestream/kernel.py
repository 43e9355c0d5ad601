"""The decorator that compiles a numeric loop with numba.

A kernel cannot read a dataclass. Tuned constants that kernels use are therefore grouped in a module-level `NamedTuple`,
whose values numba compiles in. The cache on disk does not notice a change to a kernel or a constant in another file.
"""

from collections.abc import Callable
from typing import TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(signature: str | None = None) -> Callable[[Function], Function]:
    """Compiles a function, and caches the result on disk.

    A kernel that Python calls states its signature, so that it is compiled on import and not on a live
    stream's first record. There is no fastmath: the order of summation must not depend on the processor.
    """
    compiler = njit(signature, cache=True, nogil=True, error_model="numpy")
    return cast(Callable[[Function], Function], compiler)
