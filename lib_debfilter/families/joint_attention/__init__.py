"""Transformers in which text and picture attend to each other: Flux, Chroma, SD3, Qwen-Image and Z-Image."""
