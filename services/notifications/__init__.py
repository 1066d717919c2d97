"""Telling people and other systems what has happened."""
