"""Measuring a recipe on the loaded model, with forward passes only."""
