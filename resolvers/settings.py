"""Settings, the cluster file, warnings and the audit log."""

from typing import Annotated

import strawberry

from schema.audit import AuditConnection, AuditEntry, AuditFilter
from schema.base import After, First, PageInfo, arg, object_type, resolver
from schema.context import Info
from schema.settings import Difference, GuaranteeRisk, Settings, SettingsInput
from services.config import administration
from services.config.administration import as_admin
from services.config.edits.settings import update_settings
from services.operations import audit


@object_type
class SettingsQueries:
    @resolver
    def settings(self, info: Info) -> Settings:
        """The settings in force."""
        return Settings.of(info.context.cluster)

    @resolver
    def guarantee_risks(self, info: Info) -> list[GuaranteeRisk]:
        """What puts a guarantee at risk. Nothing while preemption is off. For admins."""
        return [GuaranteeRisk.of(risk) for risk in administration.list_risks(info.context.caller)]

    @resolver
    def revision(self, info: Info) -> strawberry.ID:
        """It rises with every change. A mutation sent with it in the header Allot-Seen-Revision fails with CONFLICT if
        a part of the configuration that it would set has been changed since."""
        return strawberry.ID(str(info.context.cluster.mirror.revision))

    @resolver
    async def cluster_file(
        self,
        info: Info,
        complete: Annotated[
            bool, arg("Also state what is unset, so that applying it later unsets that again.")
        ] = False,
    ) -> str:
        """The live configuration as YAML, which applyClusterFile takes without changing anything. For admins."""
        return await administration.export_configuration(info.context.caller, complete=complete)

    @resolver
    async def audit_log(
        self,
        info: Info,
        filter: Annotated[AuditFilter | None, arg("Which entries.")] = None,
        first: First = 50,
        after: After = None,
    ) -> AuditConnection:
        """Who did what and when, newest first. For admins."""
        wanted = audit.AuditFilter(**vars(filter or AuditFilter()))
        page = await audit.list_audit_entries(info.context.caller, wanted, first, after)
        return AuditConnection(nodes=[AuditEntry.of(entry) for entry in page.items], page_info=PageInfo.of(page))


@object_type
class SettingsMutations:
    @resolver
    async def update_settings(self, info: Info, input: Annotated[SettingsInput, arg("What to change.")]) -> Settings:
        """Change settings that are not pinned. For admins."""
        await as_admin(info.context.caller, lambda config: update_settings(config, input.changes()))
        return Settings.of(info.context.cluster)

    @resolver
    async def apply_cluster_file(
        self,
        info: Info,
        text: Annotated[str, arg("The file's YAML, at most 4 MB.")],
        dry_run: Annotated[bool, arg("Check it and return the differences, but change nothing.")] = False,
    ) -> list[Difference]:
        """Lay a cluster file over the configuration, all or nothing. What it leaves out stays. For admins."""
        found = await administration.apply_cluster_file(info.context.caller, text, dry_run=dry_run)
        return [Difference.of(difference) for difference in found]
