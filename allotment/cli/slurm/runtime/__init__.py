"""What runs inside the job, on the nodes' own Python: 3.8 or later, and nothing but its standard library."""
