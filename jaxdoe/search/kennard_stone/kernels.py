"""The distance kernels, compiled once for all searches."""

from jaxdoe.core import distances, farthest
from jaxdoe.runtime.compiling import compiled

nearest_distance = compiled(distances.nearest_distance)
sketch = compiled(distances.sketch)
distance_bound = compiled(distances.distance_bound, "thorough", static_argnums=5)
pick_farthest = compiled(farthest.pick_farthest)
kennard_stone_order = compiled(farthest.kennard_stone_order)
