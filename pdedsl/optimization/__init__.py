"""Nonlinear least squares. Nothing here knows an equation."""
