"""Random-weight models for host tests, made on first use and kept in the user's cache folder.

They draw noise, but the same noise for the same request and different noise for a different prompt.
"""

from .a1111 import tiny_sd1, tiny_sd2, tiny_sdxl
from .forks import forge_sd1, forge_sdxl
from .networks import tiny_embedding, tiny_hypernetwork, tiny_lora
from .outlines import outline
from .weights import RandomWeights

__all__ = [
    "RandomWeights",
    "forge_sd1",
    "forge_sdxl",
    "outline",
    "tiny_embedding",
    "tiny_hypernetwork",
    "tiny_lora",
    "tiny_sd1",
    "tiny_sd2",
    "tiny_sdxl",
]
