import { SimpleGrid, Textarea, TextInput } from "@mantine/core";
import { request } from "@/api/client";
import { Problem } from "@/api/problem";
import { graphql } from "@/gql";
import type { RegisteredSeriesFragment, SeriesInput } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { QueuePreview } from "@/previews/QueuePreview";
import { changedFields } from "@/ui/changedFields";
import { FormDialog, useForm } from "@/ui/Form";
import { CODE_STYLES, linesOf, QuantityInput, toNumber, type Quantity } from "@/ui/Inputs";
import { useTexts } from "./texts";
import { WindowsInput } from "./Windows";

const CreateSeries = graphql(`
  mutation CreateSeries($id: String!, $input: SeriesInput!) {
    createSeries(id: $id, input: $input) {
      id
    }
  }
`);

const UpdateSeries = graphql(`
  mutation UpdateSeries($id: String!, $input: SeriesInput!) {
    updateSeries(id: $id, input: $input) {
      id
    }
  }
`);

export interface Backend {
  discoversNodes: boolean;
  placesSlices: boolean;
}

function draftOf(series?: RegisteredSeriesFragment) {
  const onEach = (name: "total" | "cpus" | "memoryGb"): Quantity => {
    const amounts = [...new Set(series?.nodes.map((node) => node[name]))];
    return (amounts.length === 1 ? amounts[0] : null) ?? "";
  };
  return {
    id: "",
    displayName: series?.displayName ?? "",
    nodes: (series?.nodes.length ?? 1) as Quantity,
    gpusPerNode: onEach("total"),
    cpusPerNode: onEach("cpus"),
    memoryGbPerNode: onEach("memoryGb"),
    nodeLabels: series?.nodeLabels.map(({ key, value }) => `${key}=${value}`).join("\n") ?? "",
    k8sResource: series?.k8sResource ?? "",
    windows: series?.windows ?? [],
  };
}

type Draft = ReturnType<typeof draftOf>;

/** Without `series`, it registers one. */
export function SeriesDialog({
  series,
  backend,
  onClose,
}: {
  series?: RegisteredSeriesFragment;
  backend: Backend;
  onClose: () => void;
}) {
  const t = useTexts();
  const common = useCommon();

  function check(draft: Draft) {
    if (draft.windows.some(({ days }) => days.length === 0)) throw new Problem(t("noDays"), { field: "windows" });
    const line = linesOf(draft.nodeLabels).find((each) => !each.includes("="));
    if (line) throw new Problem(t("badLabel", { line }), { field: "nodeLabels" });
  }
  function inputOf(draft: Draft): SeriesInput {
    const nodeLabels = linesOf(draft.nodeLabels).map((line) => {
      const [key, ...value] = line.split("=");
      return { key: key!.trim(), value: value.join("=").trim() };
    });
    return {
      displayName: draft.displayName.trim() || null,
      k8sResource: draft.k8sResource.trim() || null,
      windows: draft.windows,
      ...(backend.discoversNodes
        ? { nodeLabels }
        : {
            nodes: toNumber(draft.nodes),
            gpusPerNode: toNumber(draft.gpusPerNode),
            cpusPerNode: toNumber(draft.cpusPerNode),
            memoryGbPerNode: toNumber(draft.memoryGbPerNode),
          }),
    };
  }
  const changesIn = (draft: Draft) => changedFields(inputOf(draftOf(series)), inputOf(draft));
  const form = useForm(draftOf(series), async (draft) => {
    check(draft);
    if (series) await request(UpdateSeries, { id: series.id, input: changesIn(draft) });
    else await request(CreateSeries, { id: draft.id.trim(), input: inputOf(draft) });
    onClose();
  });
  const { windows, nodes, gpusPerNode, cpusPerNode, memoryGbPerNode } = changesIn(form.values);
  const felt = { windows, nodes, gpusPerNode, cpusPerNode, memoryGbPerNode };
  const unstated = (name: "cpus" | "memoryGb") =>
    t(new Set(series?.nodes.map((node) => node[name])).size > 1 ? "uneven" : "notCounted");

  return (
    <FormDialog
      title={series ? t("editTitle", { name: series.id }) : t("addSeries")}
      size="lg"
      form={form}
      submitLabel={series ? common("save") : t("addSeries")}
      onClose={onClose}
    >
      <SimpleGrid cols={{ base: 1, xs: series ? 1 : 2 }}>
        {!series && (
          <TextInput
            label={t("id")}
            description={t("idHelp")}
            required
            autoComplete="off"
            data-autofocus
            {...form.field("id")}
          />
        )}
        <TextInput label={t("displayName")} {...form.field("displayName")} />
      </SimpleGrid>
      {backend.discoversNodes ? (
        <Textarea
          label={t("nodeLabels")}
          description={t("nodeLabelsHelp")}
          rows={2}
          styles={CODE_STYLES}
          {...form.field("nodeLabels")}
        />
      ) : (
        <SimpleGrid cols={{ base: 1, xs: 2 }}>
          <QuantityInput label={t("nodes")} description={series && t("shrinkHelp")} required {...form.field("nodes")} />
          <QuantityInput
            label={t("gpusPerNode")}
            required={!series}
            placeholder={series?.nodes.length && draftOf(series).gpusPerNode === "" ? t("uneven") : undefined}
            {...form.field("gpusPerNode")}
          />
          <QuantityInput
            allowDecimal
            label={common("cpusEach")}
            placeholder={unstated("cpus")}
            {...form.field("cpusPerNode")}
          />
          <QuantityInput
            allowDecimal
            label={common("memoryEach")}
            placeholder={unstated("memoryGb")}
            {...form.field("memoryGbPerNode")}
          />
        </SimpleGrid>
      )}
      {backend.placesSlices && (
        <TextInput label={t("k8sResource")} description={t("k8sResourceHelp")} {...form.field("k8sResource")} />
      )}
      <WindowsInput {...form.field("windows")} />
      {series && Object.values(felt).some((each) => each !== undefined) && (
        <QueuePreview change={{ series: { id: series.id, input: felt } }} />
      )}
    </FormDialog>
  );
}
