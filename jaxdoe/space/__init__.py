"""A factor space: `Space` is what the user writes, and its `Domain` is what a search asks."""

from jaxdoe.space.domain import Domain
from jaxdoe.space.space import Space

__all__ = ["Domain", "Space"]
