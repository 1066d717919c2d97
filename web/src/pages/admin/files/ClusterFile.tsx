import { Box, Button, FileButton, Stack, Text, Textarea } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { request } from "@/api/client";
import { saveFile } from "@/api/files";
import { Problem } from "@/api/problem";
import { graphql } from "@/gql";
import type { ApplyClusterFileMutation } from "@/gql/graphql";
import { QueuePreview } from "@/previews/QueuePreview";
import { ConfirmDialog, Form, useForm } from "@/ui/Form";
import { CODE_STYLES } from "@/ui/Inputs";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { useAction, useToast } from "@/ui/toast";
import { useDialog } from "@/ui/useDialog";
import { useActionName } from "../audit/actions";
import { ChangeLine } from "../audit/Changes";
import { useTexts } from "./texts";

const ExportClusterFile = graphql(`
  query ExportClusterFile {
    clusterFile
  }
`);

const ApplyClusterFile = graphql(`
  mutation ApplyClusterFile($text: String!, $dryRun: Boolean!) {
    applyClusterFile(text: $text, dryRun: $dryRun) {
      kind
      entity
      name
      before
      after
    }
  }
`);

type Differences = ApplyClusterFileMutation["applyClusterFile"];

const LARGEST_FILE = 4 * 2 ** 20;
const MOST_LISTED = 200;
const TONES = { CREATED: "good", CHANGED: "info", DELETED: "bad" } as const;
const EXAMPLE = `teams:
  - key: vision
    quota: {max_concurrent_gpus: 8}
    members: {alice: owner, bob: member}
    projects: [detector]`;

export function ClusterFile() {
  const t = useTexts();
  const toast = useToast();
  const { act } = useAction();
  const { dialog, open } = useDialog();
  const form = useForm({ text: "" }, async ({ text }) => {
    const { applyClusterFile: differences } = await request(ApplyClusterFile, { text, dryRun: true });
    if (differences.length === 0) toast({ message: t("noChanges") });
    else open((close) => <ApplyDialog text={text} differences={differences} onClose={close} />);
  });
  const current = async () => (await request(ExportClusterFile, {})).clusterFile;

  async function load(file: File) {
    if (file.size > LARGEST_FILE) throw new Problem(t("tooLarge"));
    const bytes = await file.arrayBuffer();
    try {
      form.set({ text: new TextDecoder("utf-8", { fatal: true }).decode(bytes) });
    } catch {
      throw new Problem(t("notUtf8", { name: file.name }));
    }
  }
  const small = { size: "xs", variant: "default" };
  const actions = (
    <>
      {/* The key lets the same file be opened again once its text has changed. */}
      <FileButton
        key={form.values.text}
        accept=".yaml,.yml,.json"
        inputProps={{ "aria-label": t("openFile") }}
        onChange={(file) => file && act(() => load(file))}
      >
        {(props) => (
          <Button {...small} {...props}>
            {t("openFile")}
          </Button>
        )}
      </FileButton>
      <Button {...small} onClick={() => act(async () => form.set({ text: await current() }))}>
        {t("loadCurrent")}
      </Button>
      <Button
        {...small}
        leftSection={<IconDownload size={14} />}
        onClick={() => act(async () => saveFile("cluster.yaml", new Blob([await current()])))}
      >
        {t("export")}
      </Button>
    </>
  );
  return (
    <Panel title={t("cluster")} description={t("clusterBody")} actions={actions}>
      <Form form={form} submitLabel={t("dryRun")}>
        <Textarea
          aria-label={t("yaml")}
          placeholder={EXAMPLE}
          rows={20}
          required
          resize="vertical"
          spellCheck={false}
          styles={CODE_STYLES}
          {...form.field("text")}
        />
      </Form>
      {dialog}
    </Panel>
  );
}

function ApplyDialog({ text, differences, onClose }: { text: string; differences: Differences; onClose: () => void }) {
  const t = useTexts();
  const toast = useToast();
  const nameAction = useActionName();
  const count = differences.length;
  async function apply() {
    const { applyClusterFile } = await request(ApplyClusterFile, { text, dryRun: false });
    toast({ message: t("applied", { count: applyClusterFile.length }) });
  }
  return (
    <ConfirmDialog
      title={t("differences", { count })}
      size="xl"
      confirmLabel={t("apply")}
      onConfirm={apply}
      onClose={onClose}
    >
      <Text size="sm" c="dimmed">
        {t("notYet")}
      </Text>
      <Stack gap={0} mx={-18}>
        {differences.slice(0, MOST_LISTED).map(({ kind, entity, name, before, after }, index) => (
          <ChangeLine key={index} before={before} after={after} unfolded={count <= 5}>
            <Box flex={1} miw={0}>
              {nameAction(entity)} <strong>{name}</strong>
            </Box>
            <Pill tone={TONES[kind]}>{t(kind)}</Pill>
          </ChangeLine>
        ))}
      </Stack>
      {count > MOST_LISTED && (
        <Text size="sm" c="dimmed">
          {t("more", { count: count - MOST_LISTED })}
        </Text>
      )}
      <QueuePreview change={{ clusterFile: text }} />
    </ConfirmDialog>
  );
}
