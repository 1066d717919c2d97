import { Button, Group, NativeSelect, SegmentedControl, SimpleGrid } from "@mantine/core";
import { IconShieldCheck } from "@tabler/icons-react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { addDays, wallTime } from "@/format/zone";
import { graphql } from "@/gql";
import type { SoftLineFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useTexts as useReasonTexts } from "@/reasons/texts";
import { caseOf } from "@/reasons/wording";
import { Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Stat } from "@/ui/Figures";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { TeamLabel } from "@/ui/TeamLabel";
import { RelativeTime, useNow } from "@/ui/Time";
import { useUrlState } from "@/ui/urlState";
import { useDialog } from "@/ui/useDialog";
import { SwitchDialog } from "./SwitchDialog";
import { useTexts } from "./texts";

graphql(`
  fragment SoftLine on SoftModeLine {
    username
    teamKey
    code
    limitTeamKey
    series
    refused
    held
    lastAt
  }
`);

const SoftMode = graphql(`
  query SoftMode($from: String) {
    settings {
      pinned {
        key
      }
    }
    softModeReport(from: $from) {
      refused
      held
      byLimit {
        ...SoftLine
      }
      byTeam {
        ...SoftLine
      }
      byUser {
        ...SoftLine
      }
      lines {
        ...SoftLine
      }
    }
  }
`);

const VIEWS = ["byLimit", "byTeam", "byUser", "lines"] as const;
const SPANS = [7, 30, 90];

export default function SoftModePage() {
  const t = useTexts();
  const format = useFormat();
  const { settings } = useSession();
  const { dialog, open } = useDialog();
  const [url, setUrl] = useUrlState({ show: "byLimit", days: "" });
  const show = VIEWS.find((view) => view === url.show) ?? "byLimit";
  const days = SPANS.find((span) => String(span) === url.days);
  const today = wallTime(useNow(60_000), settings.timezone).slice(0, 10);
  const query = useLiveQuery(SoftMode, { from: days ? addDays(today, 1 - days) : null }, ["JOBS", "CONFIG"]);
  const enforce = !settings.enforce && query.data?.settings.pinned.every(({ key }) => key !== "enforce") && (
    <Button onClick={() => open((close) => <SwitchDialog name="enforce" turnOn onClose={close} />)}>
      {t("enforce.on")}
    </Button>
  );
  const spans = [
    { value: "", label: t("soft.all") },
    ...SPANS.map((count) => ({ value: String(count), label: t("soft.last", { count }) })),
  ];
  return (
    <Page title={t("soft.title")} description={t("soft.description")} actions={enforce}>
      <Group justify="space-between" gap="xs">
        <NativeSelect
          aria-label={t("soft.span")}
          data={spans}
          value={days ?? ""}
          onChange={(event) => setUrl({ days: event.currentTarget.value })}
        />
        <SegmentedControl
          value={show}
          onChange={(value) => setUrl({ show: value })}
          data={VIEWS.map((value) => ({ value, label: t(`soft.${value}`) }))}
        />
      </Group>
      <Loaded query={query}>
        {({ softModeReport: report }) => (
          <>
            <SimpleGrid cols={2}>
              <Stat label={t("soft.refused")} value={format.number(report.refused)} note={t("soft.refusedNote")} />
              <Stat label={t("soft.held")} value={format.number(report.held)} note={t("soft.heldNote")} />
            </SimpleGrid>
            <Panel flush>
              <Lines view={show} lines={report[show]} />
            </Panel>
          </>
        )}
      </Loaded>
      {dialog}
    </Page>
  );
}

function Lines({ view, lines }: { view: (typeof VIEWS)[number]; lines: SoftLineFragment[] }) {
  const t = useTexts();
  const common = useCommon();
  const reasons = useReasonTexts();
  const format = useFormat();
  const { teamName } = useSession();
  const has = (grouping: typeof view) => view === grouping || view === "lines";
  const limit = ({ code, limitTeamKey, series }: SoftLineFragment) => (
    <Noted note={[limitTeamKey ? teamName(limitTeamKey) : t("soft.personal"), series].filter(Boolean).join(" · ")}>
      {reasons(`title.${caseOf({ code: code!, detail: null })}`)}
    </Noted>
  );
  return (
    <DataTable
      label={t(`soft.${view}`)}
      rows={lines}
      rowKey={({ username, teamKey, code, limitTeamKey, series }) =>
        JSON.stringify([username, teamKey, code, limitTeamKey, series])
      }
      empty={
        <Empty icon={IconShieldCheck} tone="good" title={t("soft.empty")}>
          {t("soft.emptyBody")}
        </Empty>
      }
      columns={[
        has("byUser") && { header: common("user"), cell: ({ username }) => username },
        has("byTeam") && { header: common("team"), cell: ({ teamKey }) => <TeamLabel team={teamKey} /> },
        has("byLimit") && { header: t("soft.limit"), cell: limit },
        { header: t("soft.refusedShort"), align: "right", cell: ({ refused }) => format.number(refused) },
        { header: t("soft.heldShort"), align: "right", cell: ({ held }) => format.number(held) },
        { header: t("soft.latest"), align: "right", from: "sm", cell: ({ lastAt }) => <RelativeTime at={lastAt} /> },
      ]}
    />
  );
}
