"""Choosing scales, a network and a method, training, and reaching a verdict."""
