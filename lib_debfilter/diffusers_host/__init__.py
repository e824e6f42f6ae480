"""Generating on diffusers, for the command line and the benchmarks."""
