"""Domains, and points drawn on them."""
