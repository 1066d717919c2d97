"""Series, nodes and profiles."""

from enum import StrEnum
from typing import Any

import strawberry

from policy.config.values import InputValue, Raw
from policy.config.windows import clock_text, read_windows
from policy.model import config
from policy.model.calendar import WEEKDAYS
from policy.reports.occupancy import Holding, NodeUse, Occupancy
from schema.base import Time, about, filled_from, input_type, object_type, publish_enum, resolver, time_of
from schema.closures import Cordon, Drain
from schema.context import Context, Info
from schema.inputs import given, optional
from schema.teams import Team


class Weekday(StrEnum):
    MON = "mon"
    TUE = "tue"
    WED = "wed"
    THU = "thu"
    FRI = "fri"
    SAT = "sat"
    SUN = "sun"


publish_enum(Weekday, "A day of the week in the service's time zone.")


@object_type
class Window:
    """A weekly time in which a series runs jobs."""

    days: list[Weekday] = about("The days on which it opens.")
    opens: str = about("A time on the service's wall clock, such as 20:00.", name="from")
    closes: str = about("When it closes: on the next day if that is no later than `from`.", name="to")


@object_type
class NodeLabel:
    """A label that a node must have to belong to a series."""

    key: str = about("The label's name.")
    value: str = about("Its value.")


@object_type
class NodeHolding:
    """One job's GPUs on one node."""

    job_id: strawberry.ID = about("The job's id.")
    job_name: str = about("The job's name.")
    username: str = about("Its submitter.")
    team: Team | None = about("The team that pays.")
    gpus: int = about("Its GPUs on this node.")
    borrowed_gpus: int = about("Those of them beyond its team's guarantee, which covers the oldest attempts first.")
    stopping: bool = about("Whether it has been told to stop, so that the GPUs will soon be free.")

    @classmethod
    def of(cls, context: Context, holding: Holding) -> "NodeHolding":
        job, listing = holding.job, context.cluster.mirror.listings.get(holding.job.id)
        return cls(
            job_id=strawberry.ID(str(job.id)),
            job_name=listing.name if listing else "",
            username=job.demand.user,
            team=Team.keyed(context.config, job.demand.team),
            gpus=holding.gpus,
            borrowed_gpus=holding.borrowed_gpus,
            stopping=job.run is not None and job.run.stopped_at is not None,
        )


@object_type
class Node:
    """A machine's GPUs of one series."""

    use: strawberry.Private[NodeUse]
    name: str = about("Its name.")
    total: int = about("Its GPUs.")
    in_use: int = about("Those that jobs hold, stopping ones too.")
    free: int = about("Those that a job could be given.")
    blocked: int = about("Those that are idle, but drained, cordoned, unavailable or outside the series' windows.")
    drain: Drain | None = about("The drain that covers it.")
    cordons: list[Cordon] = about("Of the whole node, and of single GPUs of it.")
    cpus: float | None = about("The whole machine's CPUs. Null where they are not counted, as for the next three.")
    cpus_free: float | None = about("Those that no job has.")
    memory_gb: float | None = about("The whole machine's memory.")
    memory_gb_free: float | None = about("What no job has of it.")

    @classmethod
    def of(cls, use: NodeUse) -> "Node":
        size, free = use.size, use.size_free
        return filled_from(
            use,
            cls,
            use=use,
            name=use.node.name,
            total=use.node.gpus,
            drain=Drain.of(use.drain) if use.drain else None,
            cordons=list(map(Cordon.of, use.cordons)),
            cpus=size.cpus,
            cpus_free=size.cpus and (free.cpus or 0),
            memory_gb=size.memory_gb,
            memory_gb_free=size.memory_gb and (free.memory_gb or 0),
        )

    @resolver
    def cordonable_gpus(self, info: Info) -> list[int]:
        """The indexes of those that can be cordoned singly: none where the backend picks a job's GPUs itself."""
        return [] if info.context.cluster.site.backend.discovers_nodes else list(self.use.node.indexes)

    @resolver
    def holdings(self, info: Info) -> list[NodeHolding]:
        """Who holds its GPUs, in the order of submission."""
        return [NodeHolding.of(info.context, holding) for holding in self.use.holdings]


@object_type
class Series:
    """A kind of GPU, with its nodes."""

    id: str = about("Its permanent id, which is also that of a profile.")
    display_name: str | None = about("The name that people see, if not its id.")
    k8s_resource: str | None = about("The Kubernetes resource that stands for one of its GPUs.")
    node_labels: list[NodeLabel] = about("By which the ray and kuberay backends find its nodes.")
    windows: list[Window] = about("When it runs jobs. With none, always.")
    open: bool = about("Whether it is inside one of its windows, or has none.")
    opens_at: Time | None = about("While it is closed: when it next opens.")
    total: int = about("Its GPUs.")
    in_use: int = about("Those that jobs hold, stopping ones too. Above total where capacity has shrunk.")
    free: int = about("Those that a job could be given.")
    blocked: int = about("Those that are idle, but drained, cordoned, unavailable or outside its windows.")
    asked_for: int = about("The GPUs of all its queued jobs.")
    nodes: list[Node] = about("In registry order.")

    @classmethod
    def of(cls, occupancy: Occupancy, id: str) -> "Series":
        series, (is_open, changes_at) = occupancy.config.series[id], occupancy.windows[id]
        nodes = [Node.of(use) for use in occupancy.nodes[id]]
        return cls(
            id=id,
            display_name=series.display_name,
            k8s_resource=series.k8s_resource,
            node_labels=[NodeLabel(key=key, value=value) for key, value in sorted(series.node_labels.items())],
            windows=[
                Window(
                    days=[Weekday(WEEKDAYS[day]) for day in window.days],
                    opens=clock_text(window.opens_minute),
                    closes=clock_text(window.closes_minute),
                )
                for window in series.windows
            ],
            open=is_open,
            opens_at=None if is_open else time_of(changes_at),
            total=series.gpus,
            in_use=sum(job.demand.gpus for job in occupancy.placed if job.demand.series == id),
            free=sum(node.free for node in nodes),
            blocked=sum(node.blocked for node in nodes),
            asked_for=occupancy.asked_for[id],
            nodes=nodes,
        )


@object_type
class Profile:
    """What a job can ask for."""

    id: str = about("Its permanent id.")
    named: bool = about("False for the profile that each series is by itself.")
    series: str = about("The kind of GPU.")
    gpus: int = about("Its GPUs, unless the job names a number.")
    nodes: int | None = about("Its nodes. Null is the fewest that hold the GPUs.")
    cpus: float | None = about("CPUs on each node.")
    memory_gb: float | None = about("Memory on each node.")
    image: str | None = about("Its container image.")
    resumable: bool = about("Whether its jobs are resumable, unless they say otherwise.")

    @classmethod
    def of(cls, profile: config.Profile) -> "Profile":
        return filled_from(profile, cls, named=profile.id != profile.series)


@input_type
class WindowInput:
    """A weekly time in which a series runs jobs."""

    days: list[Weekday] | None = about("The days on which it opens. By default all.", default=None)
    opens: str = about("From 00:00 to 23:59 on the service's wall clock.", name="from")
    closes: str = about("From 00:00 to 24:00: on the next day if that is no later than `from`.", name="to")

    def as_text(self) -> dict[str, object]:
        days = {} if self.days is None else {"days": [day.value for day in self.days]}
        return {**days, "from": self.opens, "to": self.closes}


@input_type
class NodeLabelInput:
    """A label that a node must have to belong to a series."""

    key: str = about("The label's name.")
    value: str = about("Its value.")


@input_type
class SeriesInput:
    """Changes to a series. A field that is left out stays as it is."""

    display_name: str | None = optional("The name that people see. Null clears it.")
    nodes: int | None = optional("How many nodes to declare. Only for the local backend.")
    gpus_per_node: int | None = optional("The GPUs on each declared node.")
    cpus_per_node: float | None = optional("The CPUs of each declared node. Null leaves them uncounted.")
    memory_gb_per_node: float | None = optional("The memory of each declared node. Null leaves it uncounted.")
    k8s_resource: str | None = optional("Such as nvidia.com/mig-3g.40gb. Null clears it.")
    node_labels: list[NodeLabelInput] | None = optional("In place of all that there were.")
    windows: list[WindowInput] | None = optional("In place of all that there were. With none it is always open.")

    def changes(self) -> dict[str, Any]:
        sizes = "cpus_per_node", "memory_gb_per_node"
        changes = given(self, clearable=("display_name", "k8s_resource", "node_labels", "windows", *sizes))
        if "node_labels" in changes:
            changes["node_labels"] = {label.key: label.value for label in self.node_labels or ()}
        if "windows" in changes:
            written = Raw.of([window.as_text() for window in self.windows or ()])
            changes["windows"] = read_windows(InputValue(written, "windows", "windows"))
        return changes


@input_type
class ProfileInput:
    """Changes to a named profile. A field that is left out stays as it is."""

    series: str | None = optional("The kind of GPU. A new profile needs it.")
    gpus: int | None = optional("Its GPUs. 1 in a new profile.")
    nodes: int | None = optional("Its nodes. Null is the fewest that hold the GPUs.")
    cpus: float | None = optional("CPUs on each node. Null clears it.")
    memory_gb: float | None = optional("Memory on each node. Null clears it.")
    image: str | None = optional("Its container image. Null clears it.")
    resumable: bool | None = optional("Whether its jobs are resumable, unless they say otherwise.")

    def changes(self) -> dict[str, Any]:
        return given(self, clearable=("nodes", "cpus", "memory_gb", "image"))
