"""Sandboxes for model-written commands: bubblewrap, or else Docker or Podman."""
