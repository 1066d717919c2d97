"""The simulator, and the what-ifs that run on it."""
