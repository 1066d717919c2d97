"""What is observed of the nodes and their GPUs."""
