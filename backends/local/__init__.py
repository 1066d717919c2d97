"""Jobs as processes of the server's own host.

    server (backend.py) --> launcher.py --forks--> supervisor.py --forks--> the command, once for each node

The launcher and the supervisors outlive the server. They import little, and only from the standard library, so that
each costs a millisecond and a megabyte: this file must stay empty of imports. All three meet in record.py.
"""
