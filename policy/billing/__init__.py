"""What metered time costs."""
