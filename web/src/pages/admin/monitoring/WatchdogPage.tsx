import { Button, Group, SegmentedControl } from "@mantine/core";
import { IconRadar2 } from "@tabler/icons-react";
import { Link } from "react-router";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { useSentence } from "@/sentences";
import { Callout } from "@/ui/Callout";
import { Dim, JobLink, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Pill } from "@/ui/Pill";
import { RelativeTime } from "@/ui/Time";
import { useUrlState } from "@/ui/urlState";
import { useTexts } from "./texts";

const WatchdogFindings = graphql(`
  query WatchdogFindings($openOnly: Boolean!, $first: Int!, $after: String) {
    settings {
      watchdog
    }
    backgroundTasks {
      name
      outcome
      succeeded
      blind
      lastEndedAt
    }
    findings(openOnly: $openOnly, first: $first, after: $after) {
      pageInfo {
        hasNextPage
        endCursor
      }
      nodes {
        id
        kind
        gpus
        detail
        certain
        stopped
        foundAt
        clearedAt
        job {
          id
          name
          gpus
          user {
            username
          }
        }
      }
    }
  }
`);

export default function WatchdogPage() {
  const t = useTexts();
  const common = useCommon();
  const say = useSentence();
  const [url, setUrl] = useUrlState({ show: "all" });
  const show = url.show === "open" ? "open" : "all";
  const paging = usePaging("findings", show);
  const query = useLiveQuery(
    WatchdogFindings,
    { openOnly: show === "open", ...paging.variables },
    ["FINDINGS", "CONFIG", "TASKS"],
    { everyMs: 15_000 },
  );
  const check = query.data?.backgroundTasks.find(({ name }) => name === "watchdog");
  const mode = query.data?.settings.watchdog;
  const isBlind = mode !== "OFF" && check?.blind;
  const hasLooked = mode !== "OFF" && check?.succeeded && !isBlind;
  const choice = (
    <SegmentedControl
      value={show}
      onChange={(value) => setUrl({ show: value })}
      data={(["all", "open"] as const).map((value) => ({ value, label: t(value) }))}
    />
  );
  const toSettings = (
    <Button component={Link} to="/admin/settings" size="compact-sm" variant="default">
      {t("settings")}
    </Button>
  );
  return (
    <Page
      title={t("watchdog")}
      badge={
        mode && (
          <Pill tone={isBlind ? "warn" : hasLooked ? "good" : "neutral"} dot>
            {t(isBlind ? "blind" : `mode.${mode}`)}
          </Pill>
        )
      }
      description={t("watchdogDescription")}
      actions={choice}
    >
      {mode === "OFF" && <Callout action={toSettings}>{t("isOff")}</Callout>}
      {mode !== "OFF" && check?.lastEndedAt && (
        <Callout
          tone={isBlind ? "warn" : check.succeeded ? "neutral" : "bad"}
          title={t("lastCheck")}
          action={<RelativeTime at={check.lastEndedAt} />}
        >
          {isBlind ? t("blindBody") : say(check.outcome ?? "")}
        </Callout>
      )}
      <Panel flush>
        <Loaded query={query}>
          {({ findings }) => (
            <div>
              <DataTable
                label={t("watchdog")}
                rows={findings.nodes}
                rowKey={({ id }) => id}
                empty={
                  <Empty icon={IconRadar2} title={t(hasLooked ? "noFindings" : "notChecked")}>
                    {t("noFindingsBody")}
                  </Empty>
                }
                columns={[
                  {
                    header: t("finding"),
                    cell: ({ kind, gpus, detail, job }) => (
                      <Noted note={detail}>
                        {t(kind, { gpus: common("gpuCount", { count: gpus }), declared: job?.gpus })}
                      </Noted>
                    ),
                  },
                  {
                    header: common("job"),
                    cell: ({ job }) =>
                      job ? (
                        <Noted note={job.user.username}>
                          <JobLink job={job} />
                        </Noted>
                      ) : (
                        <Dim>–</Dim>
                      ),
                  },
                  {
                    header: common("state"),
                    cell: ({ stopped, clearedAt, certain }) => (
                      <Group gap={4}>
                        {stopped ? (
                          <Pill tone="bad">{t("stopped")}</Pill>
                        ) : (
                          <Pill tone={clearedAt ? "neutral" : "warn"}>{t(clearedAt ? "cleared" : "open")}</Pill>
                        )}
                        {!certain && <Pill>{t("uncertain")}</Pill>}
                      </Group>
                    ),
                  },
                  {
                    header: t("found"),
                    align: "right",
                    from: "sm",
                    cell: ({ foundAt }) => <RelativeTime at={foundAt} />,
                  },
                ]}
              />
              <Pager paging={paging} {...findings} />
            </div>
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}
