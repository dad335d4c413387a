"""Solvers for the linear problem of one Gauss-Newton step."""
