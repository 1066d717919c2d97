"""GraphQL types, inputs and their loaders."""
