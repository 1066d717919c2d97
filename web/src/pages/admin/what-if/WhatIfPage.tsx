import { Anchor, Button, Group, SegmentedControl, Text, TextInput } from "@mantine/core";
import { Link, useLocation, useNavigate } from "react-router";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { addDays, DATE_RANGE, wallTime } from "@/format/zone";
import { graphql } from "@/gql";
import type { WhatIfChoicesQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Noted } from "@/ui/Cells";
import { CodeInput } from "@/ui/CodeInput";
import { DataTable } from "@/ui/DataTable";
import { useDraft, useKeeping } from "@/ui/drafts";
import { Form, useForm } from "@/ui/Form";
import { QuantityInput, toNumber, type Quantity } from "@/ui/Inputs";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { RelativeTime, useNow } from "@/ui/Time";
import { ChangeRows, newChange } from "./ChangeRows";
import { SHORT_WAITS, toClusterFile } from "./changes";
import { RUN_TONES, useSpan } from "./span";
import { useTexts } from "./texts";

const WhatIfChoices = graphql(`
  query WhatIfChoices {
    settings {
      enforce
      preemption
      turn
      victimOrder
      queuePolicy
      fairShareHalfLife
    }
    teams {
      key
      displayName
      monthlyBudget
      quota {
        maxConcurrentGpus
      }
    }
    series {
      id
      nodes {
        name
      }
    }
    rates {
      series
      inForce
      pricePerHour
    }
  }
`);

const RecentWhatIfs = graphql(`
  query RecentWhatIfs {
    whatIfs {
      id
      changes
      from
      to
      state
      createdAt
      requestedBy
    }
  }
`);

const StartWhatIf = graphql(`
  mutation StartWhatIf($changes: String!, $from: String!, $to: String!, $resumableShare: Float) {
    startWhatIf(changes: $changes, from: $from, to: $to, resumableShare: $resumableShare) {
      id
    }
  }
`);

export default function WhatIfPage() {
  const t = useTexts();
  const query = useLiveQuery(WhatIfChoices, {}, ["CONFIG"]);
  const report = (
    <Button component={Link} to="/admin/settings/soft-mode" variant="default">
      {t("softMode")}
    </Button>
  );
  return (
    <Page title={t("title")} description={t("description")} actions={report}>
      <Loaded query={query}>{(today) => <Question today={today} />}</Loaded>
      <Recent />
    </Page>
  );
}

function Question({ today }: { today: WhatIfChoicesQuery }) {
  const t = useTexts();
  const navigate = useNavigate();
  const earlier = useLocation().state as { changes: string; from: string; to: string; resumableShare: Quantity } | null;
  const date = wallTime(useNow(60_000), useSession().settings.timezone).slice(0, 10);
  // Borrowing does nothing unless limits are enforced.
  const rows = [...(today.settings.enforce ? [] : [newChange("enforce", today)]), newChange("preemption", today)];
  const draft = useDraft<string>("what-if");
  const initial = {
    mode: earlier || draft.kept ? "write" : "choose",
    rows,
    changes: draft.kept ?? "",
    from: addDays(date, -29),
    to: date,
    resumableShare: "" as Quantity,
    ...earlier,
  };
  const form = useForm(initial, async ({ mode, from, to, ...values }) => {
    if (to < from) throw new Problem(t("backwards"), { field: "to" });
    const percent = toNumber(values.resumableShare);
    if (percent !== null && (percent < 0 || percent > 100))
      throw new Problem(t("notPercent"), { field: "resumableShare" });
    const resumableShare = percent === null ? null : percent / 100;
    const changes = mode === "choose" ? toClusterFile(values.rows) : values.changes;
    const { startWhatIf } = await request(StartWhatIf, { changes, from, to: addDays(to, 1), resumableShare });
    draft.forget();
    await navigate(`/admin/what-if/${startWhatIf.id}`);
  });
  const { mode, changes } = form.values;
  useKeeping(draft, mode === "write" ? changes : null);
  function tryShortWaits() {
    const lending = (["enforce", "preemption"] as const).filter((kind) => !today.settings[kind]);
    form.set({
      rows: [...lending.map((kind) => newChange(kind, today)), ...SHORT_WAITS],
      changes: "",
      // Only resumable jobs give way, and few are marked so before turns are on.
      resumableShare: form.values.resumableShare === "" ? 70 : form.values.resumableShare,
    });
  }
  const choice = (
    <SegmentedControl
      size="xs"
      value={mode}
      data={(["choose", "write"] as const).map((value) => ({ value, label: t(`mode.${value}`) }))}
      onChange={(value) => form.set({ mode: value, changes: changes || toClusterFile(form.values.rows) })}
    />
  );
  return (
    <Panel title={t("question")} actions={choice}>
      <Form form={form} submitLabel={t("run")}>
        {mode === "choose" && (
          <Group gap="4px 12px">
            <Button size="xs" variant="light" onClick={tryShortWaits}>
              {t("shortWaits")}
            </Button>
            <Text size="sm" c="dimmed">
              {t("shortWaitsHelp")}
            </Text>
          </Group>
        )}
        {mode === "choose" ? (
          <ChangeRows
            today={today}
            value={form.values.rows}
            onChange={(next) => form.set({ rows: next, changes: "" })}
          />
        ) : (
          <CodeInput label={t("changes")} description={t("changesHelp")} rows={7} {...form.field("changes")} />
        )}
        <div>
          <Group gap="xs" align="flex-start">
            <TextInput type="date" {...DATE_RANGE} label={t("from")} required w={210} {...form.field("from")} />
            <TextInput type="date" {...DATE_RANGE} label={t("to")} required w={210} {...form.field("to")} />
          </Group>
          <Text size="xs" c="dimmed" mt={5}>
            {t("limit")}
          </Text>
        </div>
        <QuantityInput
          allowDecimal
          label={t("resumableShare")}
          description={t("resumableShareHelp")}
          rightSection="%"
          styles={{ wrapper: { width: 210 } }}
          {...form.field("resumableShare")}
        />
      </Form>
    </Panel>
  );
}

function Recent() {
  const t = useTexts();
  const common = useCommon();
  const spanOf = useSpan();
  const query = useLiveQuery(RecentWhatIfs, {}, [], { everyMs: 5_000 });
  if (query.data?.whatIfs.length === 0) return null;
  return (
    <Panel title={t("earlier")} flush>
      <Loaded query={query}>
        {({ whatIfs }) => (
          <DataTable
            label={t("earlier")}
            rows={whatIfs}
            rowKey={({ id }) => id}
            columns={[
              {
                header: t("changes"),
                cell: ({ id, changes }) => (
                  <Anchor component={Link} to={`/admin/what-if/${id}`} c="inherit" ff="monospace" fz="xs" lineClamp={2}>
                    #{id} {changes.slice(0, 200)}
                  </Anchor>
                ),
              },
              { header: t("span"), from: "sm", cell: (run) => spanOf(run).text },
              {
                header: t("started"),
                from: "md",
                cell: ({ createdAt, requestedBy }) => (
                  <Noted note={requestedBy}>
                    <RelativeTime at={createdAt} />
                  </Noted>
                ),
              },
              {
                header: common("state"),
                align: "right",
                cell: ({ state }) => <Pill tone={RUN_TONES[state]}>{t(state)}</Pill>,
              },
            ]}
          />
        )}
      </Loaded>
    </Panel>
  );
}
