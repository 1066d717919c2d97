import { Box, Button, Checkbox, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { instantOf, wallTime } from "@/format/zone";
import { graphql } from "@/gql";
import type { ListedGrantFragment as Grant } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { RowMenu } from "@/ui/RowMenu";
import { useNow } from "@/ui/Time";
import { useDialog, type OpenDialog } from "@/ui/useDialog";
import { DeleteGrantDialog, EditGrantDialog, NewGrantDialog } from "./GrantDialogs";
import { useGrantTexts } from "./grantTexts";
import { SpendMeter } from "./SpendMeter";

const ListGrants = graphql(`
  query ListGrants($team: String, $includePast: Boolean!) {
    revision
    grants(team: $team, includePast: $includePast) {
      ...ListedGrant
    }
  }

  fragment ListedGrant on Grant {
    name
    project
    amount
    spent
    firstDay
    lastDay
    inForce
    runRate {
      perHour
      runsOutAt
    }
  }
`);

interface GrantsProps {
  /** Its own grants and its projects'. Without it, those of all projects. */
  team?: { key: string; archived: boolean; projects: { name: string; archived: boolean }[] };
  /** Part of a project's name. */
  search?: string;
}

export function Grants({ team, search = "" }: GrantsProps) {
  const t = useGrantTexts();
  const { isAdmin, settings } = useSession();
  const { dialog, open } = useDialog();
  const [includePast, setIncludePast] = useState(false);
  const query = useLiveQuery(ListGrants, { team: team?.key, includePast }, ["CONFIG", "JOBS", "HISTORY"], {
    everyMs: 30_000,
  });
  const title = t(team ? "title" : "ofProjects");
  const isShown = ({ project }: Grant) => team || project?.toLowerCase().includes(search.trim().toLowerCase());
  const projects = team?.projects.filter(({ archived }) => !archived).map(({ name }) => name) ?? [];
  const actions = (
    <>
      <Checkbox size="xs" label={t("showPast")} checked={includePast} onChange={() => setIncludePast(!includePast)} />
      {isAdmin && team && !team.archived && (
        <Button
          size="xs"
          variant="default"
          onClick={() => open((close) => <NewGrantDialog team={team.key} projects={projects} onClose={close} />)}
        >
          {t("add")}
        </Button>
      )}
    </>
  );
  return (
    <Panel title={title} description={t(settings.enforce ? "description" : "descriptionSoft")} actions={actions} flush>
      <Loaded query={query}>
        {({ grants }) => <GrantTable label={title} grants={grants.filter(isShown)} open={open} />}
      </Loaded>
      {dialog}
    </Panel>
  );
}

function GrantTable({ label, grants, open }: { label: string; grants: Grant[]; open: OpenDialog }) {
  const t = useGrantTexts();
  const common = useCommon();
  const format = useFormat();
  const { isAdmin, settings } = useSession();
  const day = (date: string) => format.date(instantOf(`${date}T12:00`, settings.timezone));
  const dates = ({ firstDay, lastDay }: Grant) => `${day(firstDay)} – ${day(lastDay)}`;
  const spending = ({ name, spent, amount }: Grant) => (
    <Box maw={230}>
      <SpendMeter label={`${t("spent")}: ${name}`} spent={spent} limit={amount} />
    </Box>
  );
  const named = (grant: Grant) => (
    <Box style={{ overflowWrap: "anywhere" }}>
      <Noted note={grant.project ? t("ofProject", { name: grant.project }) : t("wholeTeam")}>
        <Text span inherit fw={560}>
          {grant.name}
        </Text>
      </Noted>
      <Stack hiddenFrom="sm" gap={6} mt={4}>
        {dates(grant)}
        {spending(grant)}
        <div>
          <Outlook {...grant} />
        </div>
      </Stack>
    </Box>
  );
  const menu = (grant: Grant) => (
    <RowMenu
      subject={grant.name}
      items={[
        { label: common("edit"), onClick: () => open((close) => <EditGrantDialog grant={grant} onClose={close} />) },
        {
          label: t("delete"),
          danger: true,
          onClick: () => open((close) => <DeleteGrantDialog name={grant.name} onClose={close} />),
        },
      ]}
    />
  );
  return (
    <DataTable
      label={label}
      rows={grants}
      rowKey={({ name }) => name}
      empty={
        <Text size="sm" c="dimmed" px="md" pb="md">
          {t("none")}
        </Text>
      }
      columns={[
        { header: t("grant"), cell: named },
        { header: t("dates"), from: "sm", cell: dates },
        { header: t("spent"), from: "sm", width: "24%", cell: spending },
        { header: t("outlook"), from: "sm", cell: (grant) => <Outlook {...grant} /> },
        isAdmin && { align: "right", cell: menu },
      ]}
    />
  );
}

function Outlook({ inForce, lastDay, spent, amount, runRate: { perHour, runsOutAt } }: Grant) {
  const t = useGrantTexts();
  const common = useCommon();
  const format = useFormat();
  const today = wallTime(useNow(30_000), useSession().settings.timezone).slice(0, 10);
  if (!inForce) return <Pill>{t(lastDay < today ? "over" : "coming")}</Pill>;
  const rate = perHour !== "0" && common("perHour", { amount: format.money(perHour) });
  return (
    <Noted note={rate}>
      {BigInt(spent) >= BigInt(amount) ? (
        <Pill tone="bad">{t("usedUp")}</Pill>
      ) : runsOutAt ? (
        t("runsOut", { time: format.dateTime(runsOutAt) })
      ) : (
        <Dim>{t(rate ? "lasts" : "idle")}</Dim>
      )}
    </Noted>
  );
}
