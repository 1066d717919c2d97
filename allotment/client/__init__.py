"""A client of the GraphQL API."""
