import { Anchor, Button, Stack, Text } from "@mantine/core";
import { IconDownload } from "@tabler/icons-react";
import { Link } from "react-router";
import { downloadLarge } from "@/api/files";
import type { JobDetailFragment } from "@/gql/graphql";
import { hasRun } from "@/jobs/row";
import { Copyable } from "@/ui/Copyable";
import { Panel } from "@/ui/Page";
import { useAction } from "@/ui/toast";
import { useTexts } from "./texts";

/** For the submitter: the job's files and, while it runs, the ways into it. */
export function Access({ job }: { job: JobDetailFragment }) {
  const t = useTexts();
  const { act, isBusy } = useAction();
  const { id, filesPath } = job;
  if (!filesPath || !hasRun(job)) return null;
  const isRunning = job.state === "RUNNING";
  return (
    <Panel title={t(isRunning ? "shellAndFiles" : "files")}>
      <Stack gap="xs">
        {isRunning && (
          <>
            <Text size="sm" c="dimmed">
              {t("shellHelp")}{" "}
              <Anchor component={Link} to="/account" inherit underline="always">
                {t("install")}
              </Anchor>
            </Text>
            <Copyable text={`allot shell ${id}`} />
            <Copyable text={`allot forward ${id} 8888`} />
          </>
        )}
        <Button
          mr="auto"
          variant="default"
          leftSection={<IconDownload size={16} aria-hidden />}
          loading={isBusy}
          onClick={() => act(() => downloadLarge(filesPath))}
        >
          {t("downloadFiles")}
        </Button>
      </Stack>
    </Panel>
  );
}
