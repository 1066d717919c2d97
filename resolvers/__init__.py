"""Queries, mutations and subscriptions, each a call into a service."""
