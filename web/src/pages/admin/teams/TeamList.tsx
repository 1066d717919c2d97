import { Text } from "@mantine/core";
import { IconSitemap } from "@tabler/icons-react";
import { useNavigate } from "react-router";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { ListedTeamFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { SetBudgetDialog } from "@/pages/teams/LimitDialogs";
import { EndRaisesDialog } from "@/quota/EndRaisesDialog";
import { useLimitWording } from "@/quota/limits";
import { RaiseNote, RaiseNotes } from "@/quota/RaiseNote";
import { useRaiseWording } from "@/quota/raises";
import { useRaiseTexts } from "@/quota/raiseTexts";
import { SetQuotaDialog } from "@/quota/SetQuotaDialog";
import { Dim, Nested } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { ConfirmDialog } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { RowMenu } from "@/ui/RowMenu";
import { TeamLabel } from "@/ui/TeamLabel";
import { useAction } from "@/ui/toast";
import type { OpenDialog } from "@/ui/useDialog";
import { EditTeamDialog, UpdateTeam } from "./TeamDialogs";
import { useTexts } from "./texts";

graphql(`
  fragment ListedTeam on Team {
    key
    displayName
    path
    archived
    costCentre
    ssoGroups
    monthlyBudget
    quota {
      ...QuotaLimits
    }
    raises {
      ...RaisedLimit
    }
    budgetRaise {
      usual
      until
    }
    members {
      username
    }
  }
`);

const ListTeams = graphql(`
  query ListTeams($includeArchived: Boolean!) {
    revision
    teams(includeArchived: $includeArchived) {
      ...ListedTeam
    }
  }
`);

const DeleteTeam = graphql(`
  mutation DeleteTeam($team: String!) {
    deleteTeam(team: $team)
  }
`);

export function TeamList({ includeArchived, open }: { includeArchived: boolean; open: OpenDialog }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const navigate = useNavigate();
  const { act } = useAction();
  const { brief } = useLimitWording();
  const { ofBudget } = useRaiseWording();
  const raiseTexts = useRaiseTexts();
  const query = useLiveQuery(ListTeams, { includeArchived }, ["CONFIG"]);

  function itemsFor(listed: ListedTeamFragment) {
    const { key: team, displayName: name, quota, raises, monthlyBudget, budgetRaise } = listed;
    const setArchived = (archived: boolean) => request(UpdateTeam, { team, input: { archived } });
    const confirm = (what: "archive" | "delete", onConfirm: () => Promise<unknown>) => () =>
      open((close) => (
        <ConfirmDialog
          danger={what === "delete"}
          title={t(`${what}Title`, { name })}
          confirmLabel={t(what)}
          onConfirm={onConfirm}
          onClose={close}
        >
          <Text size="sm">{t(`${what}Body`)}</Text>
        </ConfirmDialog>
      ));
    return [
      { label: common("edit"), onClick: () => open((close) => <EditTeamDialog team={listed} onClose={close} />) },
      {
        label: t("editQuota"),
        onClick: () => open((close) => <SetQuotaDialog team={team} quota={quota} raises={raises} onClose={close} />),
      },
      {
        label: t("editBudget"),
        onClick: () =>
          open((close) => <SetBudgetDialog team={team} budget={monthlyBudget} raise={budgetRaise} onClose={close} />),
      },
      (raises.length > 0 || budgetRaise != null) && {
        label: raiseTexts("end"),
        onClick: () => open((close) => <EndRaisesDialog holder={listed} onClose={close} />),
      },
      { label: t("people"), onClick: () => navigate(`/teams/${team}`) },
      listed.archived
        ? { label: t("restore"), onClick: () => act(() => setArchived(false)) }
        : { label: t("archive"), onClick: confirm("archive", () => setArchived(true)) },
      { label: t("delete"), danger: true, onClick: confirm("delete", () => request(DeleteTeam, { team })) },
    ];
  }

  return (
    <Panel flush>
      <Loaded query={query}>
        {({ teams }) => (
          <DataTable
            label={t("teams")}
            rows={teams}
            rowKey={({ key }) => key}
            empty={
              <Empty icon={IconSitemap} title={t("noTeams")}>
                {t("noTeamsBody")}
              </Empty>
            }
            columns={[
              {
                header: common("team"),
                cell: ({ key, path, archived }) => (
                  <Nested depth={path.length - 1}>
                    <TeamLabel team={key} />
                    {archived && <Pill>{t("archived")}</Pill>}
                  </Nested>
                ),
              },
              { header: t("key"), from: "lg", cell: ({ key }) => <Dim>{key}</Dim> },
              {
                header: t("quota"),
                from: "xs",
                cell: ({ quota, raises }) => (
                  <>
                    {quota ? brief(quota) : <Dim>{common("noLimit")}</Dim>}
                    <RaiseNotes raises={raises} />
                  </>
                ),
              },
              { header: t("costCentre"), from: "md", cell: ({ costCentre }) => costCentre ?? <Dim>–</Dim> },
              {
                header: t("budget"),
                align: "right",
                from: "sm",
                cell: ({ monthlyBudget: budget, budgetRaise }) => (
                  <>
                    {budget == null ? <Dim>–</Dim> : format.money(budget)}
                    {budgetRaise && <RaiseNote>{ofBudget(budget, budgetRaise)}</RaiseNote>}
                  </>
                ),
              },
              {
                header: t("members"),
                align: "right",
                from: "md",
                cell: ({ members }) => format.number(members.length),
              },
              { align: "right", cell: (team) => <RowMenu subject={team.displayName} items={itemsFor(team)} /> },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}
