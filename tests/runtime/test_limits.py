import numpy as np
import pandas as pd
import pytest

import jaxdoe as doe
from jaxdoe.runtime import limits


@pytest.mark.parametrize(
    "verb", [doe.optimal, doe.approximate, doe.kennard_stone, doe.robust, doe.transfer, doe.fit]
)
def test_a_table_beyond_the_memory_is_refused_before_it_is_copied(verb):
    table = np.broadcast_to(1.0, (10**12, 12))
    with pytest.raises(ValueError, match=r"about 3.88e\+05 GB of memory.*sample of the rows"):
        verb(table, 20)


def test_levels_count_as_columns_for_a_distance(monkeypatch):
    monkeypatch.setenv("JAXDOE_MEMORY_GB", "0.01")
    with pytest.raises(ValueError, match="2,000 rows × 401 columns"):
        doe.kennard_stone(pd.DataFrame({"lot": [f"L{k % 400}" for k in range(2000)]}), 5)


@pytest.mark.parametrize("level", ["", "slurm", "slurm/job_7", "slurm/job_7/step_0"])
@pytest.mark.parametrize(
    ("line", "folder", "name", "unlimited"),
    [("0::", "", "memory.max", "max"), ("4:memory:", "memory", "memory.limit_in_bytes", 2**63)],
)
def test_the_least_limit_of_the_jobs_control_groups_holds(
    level, line, folder, name, unlimited, tmp_path, monkeypatch
):
    own = tmp_path / folder / "slurm/job_7/step_0"
    own.mkdir(parents=True)
    for group in (own, *own.parents[:3]):
        (group / name).write_text(f"{unlimited}\n")
    (tmp_path / folder / level / name).write_text("2000000\n")
    (tmp_path / "own").write_text(f"5:cpu,cpuacct:/other\n{line}/slurm/job_7/step_0\n")
    monkeypatch.delenv("JAXDOE_MEMORY_GB", raising=False)
    monkeypatch.setattr(limits, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "_GROUPS", tmp_path)
    with pytest.raises(ValueError, match=r"there is 0\.002 GB"):
        doe.kennard_stone(np.zeros((100_000, 2)), 5)


@pytest.mark.parametrize("setting", ["lots", "0", "nan"])
def test_a_bad_setting_is_named(setting, monkeypatch):
    monkeypatch.setenv("JAXDOE_MEMORY_GB", setting)
    with pytest.raises(ValueError, match="JAXDOE_MEMORY_GB must be a positive number"):
        doe.optimal(np.arange(3), 2)


def test_a_sample_beyond_the_memory_is_refused():
    with pytest.raises(ValueError, match="A sample of 1,000,000,000,000 points would take"):
        doe.Space({"a": (0, 1)}).sample(10**12)
