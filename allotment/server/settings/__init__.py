"""The settings that only the environment gives."""
