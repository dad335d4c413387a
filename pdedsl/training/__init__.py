"""One training loop over an `Objective`, with the methods that it can run. It knows no equation."""
