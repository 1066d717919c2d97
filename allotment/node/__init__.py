"""Sets a machine up as a node of Ray. Ray does all the rest."""
