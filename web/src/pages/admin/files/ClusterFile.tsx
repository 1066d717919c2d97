import { Box, Button, FileButton, Stack, Text } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { useRef, useState } from "react";
import { request } from "@/api/client";
import { saveFile } from "@/api/files";
import { expectProblem, Problem } from "@/api/problem";
import { useActionName } from "@/changes/actions";
import { ChangeLine } from "@/changes/Changes";
import { graphql } from "@/gql";
import type { ApplyClusterFileMutation } from "@/gql/graphql";
import { QueuePreview } from "@/previews/QueuePreview";
import { CodeInput } from "@/ui/CodeInput";
import { useDraft, useKeeping } from "@/ui/drafts";
import { ConfirmDialog, Form, useForm } from "@/ui/Form";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { useAction, useToast } from "@/ui/toast";
import { useDialog } from "@/ui/useDialog";
import { useTexts } from "./texts";

const ExportClusterFile = graphql(`
  query ExportClusterFile {
    clusterFile(complete: true)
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

async function differencesOf(text: string): Promise<Differences> {
  return (await request(ApplyClusterFile, { text, dryRun: true })).applyClusterFile;
}

export function ClusterFile() {
  const t = useTexts();
  const toast = useToast();
  const { act } = useAction();
  const { dialog, open } = useDialog();
  const draft = useDraft<string>("cluster file");
  const form = useForm({ text: draft.kept ?? "" }, async ({ text }) => {
    const shown = await differencesOf(text);
    if (shown.length === 0) toast({ message: t("noChanges") });
    else open((close) => <ApplyDialog text={text} shown={shown} onClose={close} />);
  });
  useKeeping(draft, form.values.text || null);
  // A browser reports no choice of the file that it already holds.
  const resetChooser = useRef<() => void>(null);
  const current = async () => (await request(ExportClusterFile, {})).clusterFile;

  async function load(file: File) {
    resetChooser.current?.();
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
      <FileButton
        resetRef={resetChooser}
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
        <CodeInput aria-label={t("yaml")} placeholder={EXAMPLE} rows={20} {...form.field("text")} />
      </Form>
      {dialog}
    </Panel>
  );
}

function ApplyDialog({ text, shown, onClose }: { text: string; shown: Differences; onClose: () => void }) {
  const t = useTexts();
  const toast = useToast();
  const nameAction = useActionName();
  const [differences, setDifferences] = useState(shown);
  const count = differences.length;
  async function apply() {
    try {
      const { applyClusterFile } = await request(ApplyClusterFile, { text, dryRun: false });
      toast({ message: t("applied", { count: applyClusterFile.length }) });
    } catch (error) {
      if (expectProblem(error).details.changed) setDifferences(await differencesOf(text));
      throw error;
    }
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
