"""A base for the objects that kernels take as arguments."""

import dataclasses
from typing import Any, cast, dataclass_transform

import jax


@dataclass_transform(frozen_default=True)
class Pytree:
    """Subclasses are frozen dataclasses whose fields `jit` traces, unless marked "static"."""

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        fields = dataclasses.fields(dataclasses.dataclass(cast(Any, cls), frozen=True))
        static = [field.name for field in fields if field.metadata.get("static")]
        arrays = [field.name for field in fields if field.name not in static]

        # The class is part of the static data. With `register_dataclass`, two classes of the same
        # fields have equal structures, and `jit` now and then runs one's program for the other.
        def flatten(self: Pytree) -> tuple[list[Any], tuple[Any, ...]]:
            return [getattr(self, k) for k in arrays], (cls, *(getattr(self, k) for k in static))

        def unflatten(settings: tuple[Any, ...], values: Any) -> Pytree:
            return cls(**dict(zip(static + arrays, [*settings[1:], *values], strict=True)))

        jax.tree_util.register_pytree_node(cls, flatten, unflatten)
