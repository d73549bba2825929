"""Cosine similarity: all scores, and an index for the best k."""

from anymetal.ops.cosine.index import CosineIndex
from anymetal.ops.cosine.scores import cosine_scores

__all__ = ["CosineIndex", "cosine_scores"]
