"""Pausing running jobs (victims) so that a waiting one (the taker) can start."""
