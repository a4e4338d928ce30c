import subprocess
import sys

import jax
import truth

import jaxdoe as doe

QUIET_IMPORT = """
import sys, jaxdoe
jaxdoe.optimal, jaxdoe.kennard_stone, jaxdoe.evaluate, jaxdoe.core
import jax
assert not jax.config.jax_enable_x64 and not jax._src.xla_bridge.backends_are_initialized()
print(*{"cyclopts", "formulaic", "matplotlib", "pandas", "pyarrow", "rich"} & set(sys.modules))
"""


def test_importing_starts_nothing_and_loads_no_plotting_or_file_library():
    assert subprocess.check_output([sys.executable, "-c", QUIET_IMPORT], text=True).split() == []


def test_a_call_leaves_float32_the_default():
    doe.optimal([0, 1, 2], 2)
    assert jax.numpy.ones(1).dtype == "float32"


def test_another_n_or_a_few_more_candidates_compile_nothing(caplog):
    def choose(rows, n):
        table = truth.cloud(rows, 7)
        with jax.log_compiles():
            doe.kennard_stone(table, n)
            doe.optimal(table, n)
        compiled = [record for record in caplog.records if "Compiling" in record.getMessage()]
        caplog.clear()
        return compiled

    assert choose(5000, 10)
    assert not choose(5300, 27)
