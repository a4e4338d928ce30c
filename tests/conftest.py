import gc
import sys

import jax
import pytest
from hypothesis import HealthCheck, settings

from jaxdoe.runtime import mappings, progress

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=20,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")

# Most of the suite's time goes on compiling programs that run for a millisecond.
jax.config.update("jax_disable_most_optimizations", True)
# Each of them stays alive as thousands of objects, which the collector would go over and over.
gc.set_threshold(100_000, 50, 100)
# A slow compilation must not add a line to the standard error that a test reads.
progress._SECONDS_BETWEEN_LINES = 60


@pytest.fixture(scope="module", autouse=True)
def room_for_programs():
    """Programs are forgotten between modules, and so not while a test counts compilations."""
    mappings.make_room(0.4)


@pytest.fixture(autouse=True)
def closed_figures():
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


@pytest.fixture
def optimised():
    """The compiler as users have it, for tests of its output and for long computations."""
    jax.config.update("jax_disable_most_optimizations", False)
    yield
    jax.config.update("jax_disable_most_optimizations", True)


@pytest.fixture
def float64():
    """For tests that call the core directly. The public API needs no such setting."""
    with jax.enable_x64(True):
        yield
