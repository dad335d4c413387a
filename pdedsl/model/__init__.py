"""From a syntax tree to a checked SymPy problem."""
