"""The distance kernels, compiled once for all searches."""

import jax

from jaxdoe.core import distances, farthest
from jaxdoe.problem.compiled import compiled

nearest_distance = compiled(distances.nearest_distance)
sketch = compiled(distances.sketch)
# A search spends its time here, and on few factors only the full compiler vectorises this.
distance_bound = jax.jit(distances.distance_bound)
pick_farthest = compiled(farthest.pick_farthest)
kennard_stone_order = compiled(farthest.kennard_stone_order)
