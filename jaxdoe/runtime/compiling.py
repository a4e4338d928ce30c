"""The one place where kernels are compiled, and which every call of a kernel passes."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from threading import Event, RLock
from typing import Any

import jax

from jaxdoe.runtime.mappings import make_room
from jaxdoe.runtime.progress import pulse
from jaxdoe.runtime.traced import equations

Setting = tuple[str, int | str]

CORES = (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1

# On most of these kernels a CPU's deeper optimisation buys no speed, and takes as long again.
_QUICK: dict[str, int | str] = {
    "xla_backend_optimization_level": 1,
    "xla_cpu_parallel_codegen_split_count": min(CORES, 32),
    **({"xla_cpu_use_fusion_emitters": False} if jax.__version_info__ < (0, 11) else {}),
}
_STYLES: dict[str, dict[str, int | str]] = {
    "quick": _QUICK,
    "thorough": {},
    # Sums over a short axis, with many replicates side by side, are slower in the CPU's library.
    "lanes": {"xla_cpu_experimental_ynn_fusion_type": ""} if jax.__version_info__ < (0, 13) else {},
    "unoptimised": _QUICK | {"xla_backend_optimization_level": 0},
}
_REFUSED: set[Setting] = set()

# Before jaxlib 0.12, factorising a batch of matrices holds one of the CPU's threads until the
# others have done the batch. As many at once as there are cores would wait for ever.
_LAPACK_BLOCKS = jax.__version_info__ < (0, 12)
_LAPACK = {name.removesuffix("_p") for name in dir(jax.lax.linalg) if name.endswith("_p")}
_FACTORISING = RLock()

_MOST_VARIANTS = 32
_TRACED = Event()


def platform() -> str:
    """The kind of device that the work goes to: that of `jax.default_device`, if one is set."""
    device = jax.default_device.value
    return getattr(device, "platform", device) or jax.default_backend()


def compiled(
    function: Callable[..., Any], style: str = "quick", **options: Any
) -> Callable[..., Any]:
    """`jax.jit(function, **options)`. Only host code may call the result, not another kernel.

    The `style` "thorough" leaves the compiler as it is, for the kernels that would else run slower.
    """

    @cache
    def programs(on_cpu: bool, unoptimised: bool, refusals: int) -> _Programs:
        wanted = _STYLES["unoptimised" if unoptimised else style] if on_cpu else {}
        return _Programs(function, options, wanted.items() - _REFUSED, on_cpu and _LAPACK_BLOCKS)

    @wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        pulse()
        if _TRACED.is_set():
            _TRACED.clear()
            make_room()
        unoptimised = jax.config.read("jax_disable_most_optimizations")
        while True:
            own = programs(platform() == "cpu", unoptimised, len(_REFUSED))
            try:
                return own.run(arguments, keywords)
            except _FactorisesError:
                own.factorises = True
            except _FullError:
                own.renew()
                _release_arguments()
            except jax.errors.JaxRuntimeError:
                if not (refused := set(filter(_is_refused, own.settings))):
                    raise
                _REFUSED.update(refused)

    return call


class _FactorisesError(Exception):
    """The program factorises a batch of matrices, so it must wait its turn."""


class _FullError(Exception):
    """The kernel has as many variants as it may keep."""


class _Programs:
    """What one kernel compiles to. Only tracing looks at a program, so a warm call costs nothing.

    A variant is all but the arrays in the arguments, such as a user's function. JAX would keep a
    program for each for ever.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        options: dict[str, Any],
        settings: set[Setting],
        takes_turns: bool,
    ) -> None:
        self.function, self.options, self.settings = function, options, settings
        self.takes_turns, self.factorises = takes_turns, False
        self.renew()

    def renew(self) -> None:
        """Forget every program. JAX frees them with the functions that they were traced from."""
        function, variants = self.function, list[object]()
        fresh = wraps(function)(lambda *arguments, **keywords: function(*arguments, **keywords))
        inner = jax.jit(fresh, inline=True, **self.options)

        def jitted(refuses_batches: bool) -> Callable[..., Any]:
            @wraps(function)
            def checked(*arguments: Any, **keywords: Any) -> Any:
                _TRACED.set()
                leaves, structure = jax.tree.flatten((arguments, keywords))
                variant = structure, [leaf for leaf in leaves if not isinstance(leaf, jax.Array)]
                if variant not in variants:
                    if len(variants) >= _MOST_VARIANTS:
                        raise _FullError
                    variants.append(variant)
                if refuses_batches and _factorises_batch(inner.trace(*arguments, **keywords)):
                    raise _FactorisesError
                return (inner if self.takes_turns else function)(*arguments, **keywords)

            settings = dict(sorted(self.settings)) or None
            return jax.jit(checked, compiler_options=settings, **self.options)

        self._at_once, self._in_turn = jitted(self.takes_turns), jitted(False)

    def run(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        if not self.factorises:
            return self._at_once(*arguments, **keywords)
        with _FACTORISING:
            return jax.block_until_ready(self._in_turn(*arguments, **keywords))


def _release_arguments() -> None:
    """Two caches inside JAX hold the last 4,096 variants, with all that they close over."""
    for name in ("_process_in_axis_resources", "_check_and_canonicalize_out_shardings"):
        with suppress(KeyError, AttributeError):
            getattr(sys.modules["jax._src.pjit"], name).cache_clear()


def _factorises_batch(program: jax.stages.Traced) -> bool:
    steps = (step for step in equations(program.jaxpr) if step.primitive.name in _LAPACK)
    return any(getattr(x.aval, "ndim", 0) > 2 for step in steps for x in step.invars)


@cache
def _is_refused(setting: Setting) -> bool:
    """The compiler's options come and go with its versions, and only ever buy speed."""
    try:
        jax.jit(lambda: 0, compiler_options=dict([setting]))()
    except jax.errors.JaxRuntimeError:
        return True
    return False
