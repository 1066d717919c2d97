"""The state of the service itself."""

from schema.base import about, object_type, publish_enum
from services.core.change import Topic

publish_enum(Topic, "A part of the cluster's state. CONFIG is all that admins set; HISTORY is imported jobs.")


@object_type
class SchedulerStatus:
    """Whether jobs can start at present."""

    backend: str = about("Where jobs run: local, ray or kuberay.")
    has_leader: bool = about("Whether a server is scheduling.")
    backend_problem: str | None = about("Why the backend is out of reach. Jobs then keep their state until it is back.")
    problem: str | None = about("Why no job can start, whatever the cause.")


@object_type
class ClientInfo:
    """What a person's own computer needs."""

    install_line: str = about("Installs the command and the Python client from this server, and nothing of the server.")
    upload_bytes: float = about("How much an uploaded directory may hold.")
    upload_files: int = about("How many files, folders and links it may have.")
