import sys

import jax.numpy as jnp
import numpy as np
import pytest

from jaxdoe.runtime import mappings
from jaxdoe.runtime.compiling import compiled


@pytest.mark.skipif(sys.platform != "linux", reason="The limit is Linux's.")
def test_ever_new_shapes_stay_within_the_limit_on_mappings(tmp_path, monkeypatch):
    mappings.make_room(0)
    limit = mappings.in_use() + 200
    (tmp_path / "limit").write_text(str(limit))
    monkeypatch.setattr(mappings, "_LIMIT", tmp_path / "limit")
    total = compiled(lambda x: jnp.sort(x).cumsum()[-1])
    for n in range(2, 100):
        assert total(np.arange(n, dtype=np.float32)) == n * (n - 1) / 2
        assert mappings.in_use() < limit
