"""The driver for structured networks, and its adaptive strategies."""
