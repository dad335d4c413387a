"""How far a candidate solution is from the true one, found without reference to its training."""
