"""Jobs on Kubernetes: each attempt is a RayJob, with a Ray cluster of its own on the nodes that the plan chose.

    backend.py --> tracker.py, one for each attempt --> manifest.py (what is created), verdict.py (how it ended)

Inside the pods runs the Ray backend's runner. It writes to a file on the run root, since the pods, and Ray's record
of the job with them, are deleted when the job ends, whether or not a server is there to see it.
"""
