"""What the rules speak of: units, the configuration, jobs and reasons."""
