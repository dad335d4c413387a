"""From a rollout and its data to a trained, calibrated ensemble with a verdict."""
