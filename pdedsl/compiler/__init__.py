"""Residuals and their partial derivatives as jitted JAX kernels."""
