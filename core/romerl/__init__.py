"""The rules of RoMeRL (arXiv 2608.02508), and of its baselines."""
