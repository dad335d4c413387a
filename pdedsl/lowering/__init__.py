"""From a checked problem to functions of arrays: where SymPy meets JAX."""
