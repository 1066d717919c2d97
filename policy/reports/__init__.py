"""The state of the cluster as people look at it. No plan reads these."""
