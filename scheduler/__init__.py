"""The background task that leads, applies plans and runs chores; the simulator."""
