"""The outside world: models and games."""
