import { Button, Group, Text } from "@mantine/core";
import { IconClockCog } from "@tabler/icons-react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { secondsBetween, useFormat } from "@/format";
import { graphql } from "@/gql";
import { useSentence } from "@/sentences";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { RelativeTime, useNow } from "@/ui/Time";
import { useAction } from "@/ui/toast";
import { useTexts } from "./texts";

const BackgroundTasks = graphql(`
  query BackgroundTasks {
    backgroundTasks {
      name
      everySeconds
      lastEndedAt
      nextRunAt
      outcome
      succeeded
      requested
    }
  }
`);

const RunTask = graphql(`
  mutation RunTask($name: String!) {
    runBackgroundTask(name: $name) {
      name
    }
  }
`);

const DESCRIBED = [
  "watchdog",
  "discovery",
  "gpus",
  "storage",
  "checkpoints",
  "budget-notices",
  "lapsed-approvals",
  "old-notifications",
  "old-uploads",
  "day-sums",
  "old-samples",
  "idle-jobs",
  "mail-and-chat",
  "webhook",
] as const;

export default function TasksPage() {
  const t = useTexts();
  const say = useSentence();
  const format = useFormat();
  const now = useNow(1_000);
  const { act } = useAction();
  // A run that changes nothing announces nothing.
  const query = useLiveQuery(BackgroundTasks, {}, ["TASKS"], { everyMs: 5_000 });
  const purpose = (name: string) => DESCRIBED.filter((each) => each === name).map((each) => t(`task.${each}`))[0];
  return (
    <Page title={t("tasks")} description={t("tasksDescription")}>
      <Panel flush>
        <Loaded query={query}>
          {({ backgroundTasks }) => (
            <DataTable
              label={t("tasks")}
              rows={backgroundTasks}
              rowKey={({ name }) => name}
              empty={<Empty icon={IconClockCog} title={t("noTasks")} />}
              columns={[
                {
                  header: t("task"),
                  cell: ({ name }) => (
                    <Noted note={purpose(name)}>
                      <Text span inherit fw={560}>
                        {name}
                      </Text>
                    </Noted>
                  ),
                },
                {
                  header: t("outcome"),
                  cell: ({ succeeded, outcome }) =>
                    succeeded == null ? (
                      <Dim>{t("notYet")}</Dim>
                    ) : (
                      <Group gap="2px 8px">
                        <Pill tone={succeeded ? "good" : "bad"}>{t(succeeded ? "succeeded" : "failed")}</Pill>
                        <Dim>{say(outcome ?? "")}</Dim>
                      </Group>
                    ),
                },
                { header: t("every"), from: "md", cell: ({ everySeconds }) => format.duration(everySeconds) },
                {
                  header: t("lastRun"),
                  from: "sm",
                  width: 110,
                  cell: ({ lastEndedAt }) => (lastEndedAt ? <RelativeTime at={lastEndedAt} /> : <Dim>–</Dim>),
                },
                {
                  header: t("nextRun"),
                  from: "sm",
                  width: 110,
                  cell: ({ nextRunAt }) =>
                    secondsBetween(now, nextRunAt) < 5 ? t("due") : format.relative(nextRunAt, now),
                },
                {
                  align: "right",
                  cell: ({ name, requested }) => (
                    <Button
                      size="compact-xs"
                      variant="default"
                      loading={requested}
                      aria-label={t("runTask", { name })}
                      onClick={() => act(() => request(RunTask, { name }))}
                    >
                      {t("runNow")}
                    </Button>
                  ),
                },
              ]}
            />
          )}
        </Loaded>
      </Panel>
    </Page>
  );
}
