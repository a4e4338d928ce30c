import subprocess
import sys

import jax
import truth
from threadpoolctl import threadpool_info, threadpool_limits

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


def test_a_loop_over_n_compiles_a_handful_of_programs_and_more_candidates_none(caplog):
    def programs(rows, sizes):
        table = truth.cloud(rows, 4)
        caplog.clear()
        with jax.log_compiles():
            for n in sizes:
                doe.kennard_stone(table, n)
                doe.evaluate(doe.optimal(table, n), table)
        return sum(record.getMessage().startswith("Compiling") for record in caplog.records)

    assert 0 < programs(5000, [5]) <= 20
    assert programs(5000, range(6, 51)) <= 6
    assert programs(5300, [27]) == 0


def test_a_search_has_one_blas_thread_and_gives_the_others_back():
    def threads():
        return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}

    doe.optimal([0, 1, 2], 2)
    with threadpool_limits(2):
        before, during = threads(), set()
        doe.optimal([0, 1, 2], 2, progress=lambda _: during.update(threads()))
        assert (during, threads()) == ({1}, before)
