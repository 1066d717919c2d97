"""`allot admin`, to which each subject adds its commands."""

import typer

from allotment.cli import (
    accounts,
    books,
    closures,
    grants,
    hardware,
    monitoring,
    notifications,
    prices,
    quotas,
    settings,
    teams,
    users,
)
from allotment.cli.sections import in_sections

_SECTIONS = {
    "People": "users user-add user-set set-role user-disable user-enable",
    "Sign-in": "login-link tokens token-create token-revoke sso-unlink",
    "Team": "teams team-add team-set team-archive team-delete members member-add member-remove",
    "Project": "projects project-add project-move project-archive project-delete",
    "Quota": "set-quota set-default-quota set-team-quota member-cap raise-end warnings soft-mode-report",
    "Budget": "set-budget grant-add grant-set grant-delete",
    "Price": "prices price-add price-withdraw",
    "Month-end": "month-close adjust adjust-reverse credit-price credit-lost credit-reverse",
    "Hardware": "series series-add series-set series-delete nodes profiles profile-add profile-set profile-delete",
    "Maintenance": "drains drain undrain cordons cordon uncordon",
    "Mail and Chat": "mail-set mail-test chats chat-set chat-test",
    "Oversight": "settings set audit findings tasks",
}

admin = typer.Typer(
    help="Manage people, teams, hardware, prices, the books and settings.",
    cls=in_sections(_SECTIONS),
    no_args_is_help=True,
)
admin.add_typer(users.admin_commands)
admin.add_typer(accounts.admin_commands)
admin.add_typer(quotas.admin_commands)
admin.add_typer(teams.admin_commands)
admin.add_typer(grants.admin_commands)
admin.add_typer(hardware.admin_commands)
admin.add_typer(closures.admin_commands)
admin.add_typer(settings.admin_commands)
admin.add_typer(prices.admin_commands)
admin.add_typer(books.admin_commands)
admin.add_typer(monitoring.admin_commands)
admin.add_typer(notifications.admin_commands)
