"""Commands that run a server."""

import gc
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

commands = typer.Typer()

DataDir = Annotated[
    Path | None,
    typer.Option(help="Where the server keeps its data. [default: ALLOT_DATA_DIR or ~/.local/share/allotment]"),
]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes a free one.")]


@commands.command()
def serve(
    data_dir: DataDir = None,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Port = 8080,
    move_host: Annotated[
        bool, typer.Option("--move-host", help="Take the local backend over from another host.")
    ] = False,
) -> None:
    """Run the API, the console and the scheduler."""
    # The collector would take a third of start-up, walking the modules and the queue. The server turns it on once up.
    gc.disable()
    from allotment.server import assembly
    from allotment.server.logs import start_logging
    from allotment.server.settings.environment import read_environment

    environment = read_environment(data_dir)
    start_logging(environment)
    assembly.serve(assembly.ServeOptions(environment, host, port, move_host))


@commands.command()
def demo(port: Port = 8080) -> None:
    """Run a server with an invented organisation at work in it, and forget it all afterwards."""
    from allotment.demo.backend import DemoBackend
    from allotment.demo.story import Story
    from allotment.server import assembly
    from allotment.server.logs import start_logging
    from allotment.server.settings.environment import read_environment

    # A real installation's settings must not point the demo at its database, cluster or webhook.
    for variable in [name for name in os.environ if name.startswith("ALLOT_")]:
        del os.environ[variable]
    with TemporaryDirectory(prefix="allot-demo-", ignore_cleanup_errors=True) as folder:
        environment = read_environment(Path(folder))
        start_logging(environment)
        options = assembly.ServeOptions(
            environment,
            "127.0.0.1",
            port,
            backend=DemoBackend(environment.data_dir / "runs" / "state"),
            companion=lambda services: Story(services).play(),
        )
        assembly.serve(options)
