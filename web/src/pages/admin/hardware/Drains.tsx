import { Anchor, Box, Button, SimpleGrid, Text, TextInput } from "@mantine/core";
import { Link } from "react-router";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { instantOf, isInRange } from "@/format/zone";
import { graphql } from "@/gql";
import type { DrainPlace, ListedDrainFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { QueuePreview } from "@/previews/QueuePreview";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { ConfirmDialog, FormDialog, useForm } from "@/ui/Form";
import { TimeInput } from "@/ui/Inputs";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { Time, useNow } from "@/ui/Time";
import type { OpenDialog } from "@/ui/useDialog";
import { calendarPath } from "../../calendar/span";
import { useTexts } from "./texts";

graphql(`
  fragment ListedDrain on Drain {
    series
    node
    note
    since
    until
    planned
    remainingJobs
    bookingsCut
  }
`);

const StartDrain = graphql(`
  mutation StartDrain($series: String, $node: String, $note: String!, $at: DateTime, $until: DateTime) {
    startDrain(series: $series, node: $node, note: $note, at: $at, until: $until) {
      since
    }
  }
`);

const EndDrain = graphql(`
  mutation EndDrain($series: String, $node: String, $at: DateTime!) {
    endDrain(series: $series, node: $node, at: $at)
  }
`);

export function Drains({ drains, open }: { drains: ListedDrainFragment[]; open: OpenDialog }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { timezone } = useSession().settings;
  const nameOf = ({ series, node }: DrainPlace) => node ?? series ?? t("wholeCluster");
  const spanOf = ({ since, until }: ListedDrainFragment) =>
    t(until ? "fromUntil" : "fromOn", { from: format.dateTime(since), until: until && format.dateTime(until) });

  function end(drain: ListedDrainFragment) {
    const { series, node, since, planned } = drain;
    open((close) => (
      <ConfirmDialog
        title={t(planned ? "callOffOf" : "endDrainOf", { name: nameOf(drain) })}
        confirmLabel={t(planned ? "callOff" : "endDrain")}
        cancelLabel={common("goBack")}
        // As the server wrote it: a Date would lose the microseconds by which the drain is found.
        onConfirm={() => request(EndDrain, { series, node, at: since })}
        onClose={close}
      >
        {planned ? <Text size="sm">{spanOf(drain)}</Text> : <QueuePreview change={{ endDrain: { series, node } }} />}
      </ConfirmDialog>
    ));
  }
  const notes = (drain: ListedDrainFragment) => (
    <>
      {drain.note}
      <Box hiddenFrom="sm">{spanOf(drain)}</Box>
      {drain.bookingsCut.length > 0 && (
        <div>
          <Anchor component={Link} to={calendarPath(drain.since, timezone)} inherit c="var(--warn)" underline="always">
            {t("cutsBookings", { count: drain.bookingsCut.length, ids: drain.bookingsCut.join(", ") })}
          </Anchor>
        </div>
      )}
    </>
  );
  const state = ({ planned, remainingJobs: count }: ListedDrainFragment) =>
    planned ? (
      <Pill tone="info">{t("planned")}</Pill>
    ) : (
      <Pill tone={count ? "warn" : "good"}>{count ? t("stopping", { count }) : t("isEmpty")}</Pill>
    );

  return (
    <Panel title={t("drains")} flush>
      <DataTable
        label={t("drains")}
        rows={drains}
        rowKey={({ series, node, since }) => `${series}/${node}/${since}`}
        columns={[
          { header: t("place"), cell: (drain) => <Noted note={notes(drain)}>{nameOf(drain)}</Noted> },
          { header: t("from"), from: "sm", width: "20%", cell: ({ since }) => <Time at={since} /> },
          {
            header: t("until"),
            from: "sm",
            width: "20%",
            cell: ({ until }) => (until ? <Time at={until} /> : <Dim>{t("untilEnded")}</Dim>),
          },
          { header: common("state"), width: "16%", cell: state },
          {
            align: "right",
            width: "12%",
            cell: (drain) => (
              <Button size="compact-xs" variant="default" onClick={() => end(drain)}>
                {t(drain.planned ? "callOff" : "endDrain")}
              </Button>
            ),
          },
        ]}
      />
    </Panel>
  );
}

export function DrainDialog({ place, onClose }: { place: DrainPlace; onClose: () => void }) {
  const t = useTexts();
  const { timezone } = useSession().settings;
  const now = useNow(1_000);
  const instant = (wall: string) => (wall ? instantOf(wall, timezone) : null);
  const form = useForm({ note: "", at: "", until: "" }, ({ note, at, until }) =>
    request(StartDrain, { ...place, note: note.trim(), at: instant(at), until: instant(until) }).then(onClose),
  );
  const { at } = form.values;
  const isNow = !at || (isInRange(at.slice(0, 10)) && Date.parse(instant(at)!) <= now);
  const time = (name: "at" | "until", label: "from" | "until") => (
    <TimeInput label={t(label)} description={t(`${label}Help`)} {...form.field(name)} />
  );
  const name = place.node ?? place.series;
  return (
    <FormDialog
      title={name ? t("drainPlace", { name }) : t("drainCluster")}
      size="lg"
      form={form}
      submitLabel={t(isNow ? "drain" : "planDrain")}
      danger={isNow}
      onClose={onClose}
    >
      <Text size="sm">{t(isNow ? "drainBody" : "plannedBody")}</Text>
      <TextInput label={t("note")} description={t("noteHelp")} required data-autofocus {...form.field("note")} />
      <div>
        <SimpleGrid cols={{ base: 1, xs: 2 }}>
          {time("at", "from")}
          {time("until", "until")}
        </SimpleGrid>
        <Text size="xs" c="dimmed" mt={6}>
          {t("inZone", { zone: timezone })}
        </Text>
      </div>
      {/* The server previews only a drain that begins now. */}
      {isNow && <QueuePreview change={{ startDrain: place }} />}
    </FormDialog>
  );
}
