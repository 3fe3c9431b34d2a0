"""The actors that learn from tasks."""
