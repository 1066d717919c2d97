import { Button, Text, TextInput } from "@mantine/core";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { DrainInForceFragment, DrainPlace } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { QueuePreview } from "@/previews/QueuePreview";
import { Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { ConfirmDialog, FormDialog, useForm } from "@/ui/Form";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { Time } from "@/ui/Time";
import type { OpenDialog } from "@/ui/useDialog";
import { useTexts } from "./texts";

graphql(`
  fragment DrainInForce on Drain {
    series
    node
    note
    since
    remainingJobs
  }
`);

const StartDrain = graphql(`
  mutation StartDrain($series: String, $node: String, $note: String!) {
    startDrain(series: $series, node: $node, note: $note) {
      since
    }
  }
`);

const EndDrain = graphql(`
  mutation EndDrain($series: String, $node: String) {
    endDrain(series: $series, node: $node)
  }
`);

export function Drains({ drains, open }: { drains: DrainInForceFragment[]; open: OpenDialog }) {
  const t = useTexts();
  const common = useCommon();
  const nameOf = ({ series, node }: DrainPlace) => node ?? series ?? t("wholeCluster");
  const end = (place: DrainPlace) =>
    open((close) => (
      <ConfirmDialog
        title={t("endDrainOf", { name: nameOf(place) })}
        confirmLabel={t("endDrain")}
        onConfirm={() => request(EndDrain, place)}
        onClose={close}
      >
        <QueuePreview change={{ endDrain: place }} />
      </ConfirmDialog>
    ));
  return (
    <Panel title={t("drains")} flush>
      <DataTable
        label={t("drains")}
        rows={drains}
        rowKey={({ series, node }) => `${series}/${node}`}
        columns={[
          { header: t("place"), cell: (drain) => <Noted note={drain.note}>{nameOf(drain)}</Noted> },
          { header: t("since"), from: "sm", cell: ({ since }) => <Time at={since} /> },
          {
            header: common("state"),
            cell: ({ remainingJobs: count }) => (
              <Pill tone={count ? "warn" : "good"}>{count ? t("stopping", { count }) : t("isEmpty")}</Pill>
            ),
          },
          {
            align: "right",
            cell: ({ series, node }) => (
              <Button size="compact-xs" variant="default" onClick={() => end({ series, node })}>
                {t("endDrain")}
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
  const form = useForm({ note: "" }, ({ note }) => request(StartDrain, { ...place, note: note.trim() }).then(onClose));
  const name = place.node ?? place.series;
  return (
    <FormDialog
      title={name ? t("drainPlace", { name }) : t("drainCluster")}
      form={form}
      submitLabel={t("drain")}
      danger
      onClose={onClose}
    >
      <Text size="sm">{t("drainBody")}</Text>
      <TextInput label={t("note")} description={t("noteHelp")} required data-autofocus {...form.field("note")} />
      <QueuePreview change={{ startDrain: place }} />
    </FormDialog>
  );
}
