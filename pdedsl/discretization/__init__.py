"""Collocation points, row weights and time slabs: from a problem to a least-squares problem."""
