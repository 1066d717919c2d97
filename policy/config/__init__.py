"""Reading, printing and checking the configuration."""
