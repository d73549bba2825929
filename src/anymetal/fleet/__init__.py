"""Spreads work over the hosts of a Dask cluster. The public API is what `__all__` lists."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from anymetal.fleet.cosine import CosineIndex

__all__ = ["CosineIndex"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Loaded on first use, since every Dask worker imports this package."""
        if name not in __all__:
            raise AttributeError(f"module 'anymetal.fleet' has no attribute '{name}'")
        from anymetal.fleet.cosine import CosineIndex

        return CosineIndex
