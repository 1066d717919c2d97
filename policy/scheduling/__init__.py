"""What starts, what stops and why the rest waits."""
