import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { RecentUseFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Dim } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/Page";
import { TeamLabel } from "@/ui/TeamLabel";
import { useStandingTexts } from "./texts";

graphql(`
  fragment RecentUse on Standing {
    name
    gpuHours
    share
    ratio
  }
`);

/** What fair share compares, in the order in which it does: a team's standing, or all of a job's. */
export function StandingPanel({ teams, user }: { teams: RecentUseFragment[]; user?: RecentUseFragment }) {
  const t = useStandingTexts();
  const common = useCommon();
  const format = useFormat();
  const dash = <Dim>–</Dim>;
  return (
    <Panel title={t("title")} description={t(user ? "ofJob" : "ofTeams")} flush>
      <DataTable
        label={t("title")}
        rows={user ? [...teams, user] : teams}
        rowKey={(row) => `${row === user}/${row.name}`}
        columns={[
          { header: t("who"), cell: (row) => (row === user ? row.name : <TeamLabel team={row.name || null} />) },
          { header: t("hours"), align: "right", cell: ({ gpuHours }) => format.number(gpuHours) },
          {
            header: t("share"),
            align: "right",
            from: "xs",
            cell: (row) => (row === user ? dash : common("gpuCount", { count: row.share })),
          },
          { header: t("perGpu"), align: "right", cell: (row) => (row === user ? dash : format.number(row.ratio)) },
        ]}
      />
    </Panel>
  );
}
