"""Past jobs: reading them from files, and importing them."""
