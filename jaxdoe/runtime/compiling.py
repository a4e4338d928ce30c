"""`jax.jit` for the kernels that the host calls, with the compiler set for a quick start."""

import os
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import jax

CORES = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1

# On most of these kernels a CPU's deeper optimisation buys no speed, and takes as long again.
_QUICK = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": min(CORES, 32),
    **({"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}),
}
_UNOPTIMISED = _QUICK | {"xla_backend_optimization_level": 0}
# Sums over a short axis, with many replicates side by side, are slower in the CPU's library.
_LANES = {"xla_cpu_experimental_ynn_fusion_type": ""} if jax.__version_info__ < (0, 13) else None
_STYLES: dict[str, Any] = {"quick": _QUICK, "thorough": None, "lanes": _LANES}


def compiled(
    function: Callable[..., Any], style: str = "quick", **options: Any
) -> Callable[..., Any]:
    """`jax.jit(function, **options)`. Only host code may call the result, not another kernel.

    The `style` "thorough" leaves the compiler as it is, for the kernels that would else run slower.
    """

    @cache
    def program(on_cpu: bool, unoptimised: bool) -> Callable[..., Any]:
        settings = _UNOPTIMISED if unoptimised else _STYLES[style]
        return jax.jit(function, compiler_options=settings if on_cpu else None, **options)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        unoptimised = jax.config.read("jax_disable_most_optimizations")
        return program(jax.default_backend() == "cpu", unoptimised)(*arguments, **keywords)

    return call
