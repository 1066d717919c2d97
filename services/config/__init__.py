"""Changing and listing what admins set."""
