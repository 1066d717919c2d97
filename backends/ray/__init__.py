"""Jobs on a Ray cluster. The server needs no `ray` package: all that imports it is sent along, from remote/."""
