"""The runtime, and the actors of each learner."""
