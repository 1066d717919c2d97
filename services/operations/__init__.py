"""Looking after the service itself."""
