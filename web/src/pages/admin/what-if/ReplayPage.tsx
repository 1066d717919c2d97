import { Button, Group, Stack, Text } from "@mantine/core";
import { IconFlask } from "@tabler/icons-react";
import { useState } from "react";
import { Link, useParams } from "react-router";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { useSentence } from "@/sentences";
import { Callout } from "@/ui/Callout";
import { Copyable } from "@/ui/Copyable";
import { Empty } from "@/ui/Empty";
import { Meter } from "@/ui/Figures";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { useAction } from "@/ui/toast";
import { Result } from "./Result";
import { RUN_TONES, useSpan } from "./span";
import { useTexts } from "./texts";

const OneWhatIf = graphql(`
  query OneWhatIf($id: ID!) {
    whatIf(id: $id) {
      id
      changes
      resumableShare
      from
      to
      state
      progress
      submitted
      error
      result {
        ...Replays
      }
    }
  }
`);

const CancelWhatIf = graphql(`
  mutation CancelWhatIf($id: ID!) {
    cancelWhatIf(id: $id) {
      id
    }
  }
`);

export default function ReplayPage() {
  const t = useTexts();
  const common = useCommon();
  const say = useSentence();
  const spanOf = useSpan();
  const id = useParams().id!;
  const [isRunning, setRunning] = useState(true);
  const query = useLiveQuery(OneWhatIf, { id }, [], { everyMs: isRunning ? 1_000 : undefined });
  const run = query.data?.whatIf;
  if (query.data && isRunning !== (run?.state === "RUNNING")) setRunning(!isRunning);

  const span = run && spanOf(run);
  // Rounded, as 0.07 * 100 is not quite 7.
  const percent = run?.resumableShare == null ? null : Number((run.resumableShare * 100).toPrecision(12));
  const actions = (
    <>
      <Button component={Link} to="/admin/what-if" variant="default">
        {t("all")}
      </Button>
      {span && (
        <Button
          component={Link}
          to="/admin/what-if"
          state={{ changes: run.changes, from: span.from, to: span.to, resumableShare: percent ?? "" }}
          variant="default"
        >
          {t("another")}
        </Button>
      )}
    </>
  );
  return (
    <Page
      title={t("runTitle", { id })}
      badge={run && <Pill tone={RUN_TONES[run.state]}>{t(run.state)}</Pill>}
      description={span && t("runDescription", { jobs: common("jobCount", { count: run.submitted }), span: span.text })}
      actions={actions}
    >
      <Loaded query={query}>
        {({ whatIf }) =>
          whatIf ? (
            <>
              <Panel title={t("changes")} description={percent !== null && t("withShare", { percent })}>
                <Copyable text={whatIf.changes.trim()} />
              </Panel>
              {whatIf.state === "RUNNING" && <Progress {...whatIf} />}
              {whatIf.state === "CANCELLED" && <Callout tone="neutral">{t("wasCancelled")}</Callout>}
              {whatIf.error && (
                <Callout tone="bad" role="alert">
                  {say(whatIf.error)}
                </Callout>
              )}
              {whatIf.result && <Result {...whatIf.result} />}
            </>
          ) : (
            <Panel>
              <Empty icon={IconFlask} title={t("missing")}>
                {t("missingBody")}
              </Empty>
            </Panel>
          )
        }
      </Loaded>
    </Page>
  );
}

function Progress({ id, progress }: { id: string; progress: number }) {
  const t = useTexts();
  const format = useFormat();
  const { act, isBusy } = useAction();
  return (
    <Panel>
      <Stack gap="sm">
        <Meter
          label={t("progress")}
          share={progress}
          text={format.percent(progress)}
          colour="var(--mantine-color-leaf-6)"
        />
        <Group justify="space-between" gap="xs">
          <Text size="sm" c="dimmed">
            {t("progressBody")}
          </Text>
          <Button variant="default" loading={isBusy} onClick={() => act(() => request(CancelWhatIf, { id }))}>
            {t("stop")}
          </Button>
        </Group>
      </Stack>
    </Panel>
  );
}
