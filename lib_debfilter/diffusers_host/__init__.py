"""Generating with a diffusers pipeline, for the Python API, the command line and the benchmarks."""
