"""`allot admin`, to which each subject adds its commands."""

import typer

from allotment.cli import accounts, prices

admin = typer.Typer(help="Manage people, teams, hardware, prices and settings.", no_args_is_help=True)
admin.add_typer(accounts.admin_commands)
admin.add_typer(prices.admin_commands)
