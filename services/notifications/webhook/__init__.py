"""Posts approvals and chosen notifications to an outside system, signed and retried until they arrive."""
