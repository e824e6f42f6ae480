"""The code that trained the testbeds. benchmarks/testbeds/README.md has the commands."""
