"""Leads, applies plans and runs the background tasks. The simulator is here too."""
