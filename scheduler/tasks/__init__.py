"""Background tasks, which the leader runs beside the scheduling loop."""
