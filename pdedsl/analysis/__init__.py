"""Properties of a problem that select and guard its discretization. Nothing here imports JAX."""
