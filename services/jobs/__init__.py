"""Submitting, listing and controlling jobs."""
