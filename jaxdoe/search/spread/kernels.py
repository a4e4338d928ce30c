"""The distance kernels, compiled once for all searches."""

import jax

from jaxdoe.core import distances, farthest

nearest_distance = jax.jit(distances.nearest_distance)
sketch = jax.jit(distances.sketch)
distance_bound = jax.jit(distances.distance_bound)
pick_farthest = jax.jit(farthest.pick_farthest)
kennard_stone_order = jax.jit(farthest.kennard_stone_order)
