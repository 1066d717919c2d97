import { Anchor, Button, Checkbox, Text } from "@mantine/core";
import { IconFolder } from "@tabler/icons-react";
import { useState } from "react";
import { Link } from "react-router";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { MyRunDirectoriesQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { DataTable, type Column } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { ConfirmDialog } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Time } from "@/ui/Time";
import { useToast } from "@/ui/toast";
import { useTexts } from "./texts";

const MyRunDirectories = graphql(`
  query MyRunDirectories($first: Int!, $after: String) {
    runDirectories(first: $first, after: $after) {
      nodes {
        path
        bytes
        logBytes
        sharedWith
        job {
          id
          name
          endedAt
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

const RemoveRunDirectories = graphql(`
  mutation RemoveRunDirectories($jobIds: [ID!]!) {
    removeRunDirectories(jobIds: $jobIds) {
      freedBytes
      remainingJobIds
    }
  }
`);

type Directory = MyRunDirectoriesQuery["runDirectories"]["nodes"][number];
const UNITS = ["B", "kB", "MB", "GB", "TB"];

export function RunDirectories() {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const toast = useToast();
  const paging = usePaging("run directories");
  // Each answer measures directories on the disk, so this one follows no topic.
  const query = useLiveQuery(MyRunDirectories, paging.variables, []);
  const [ticked, setTicked] = useState<string[]>([]);
  const [isConfirming, setConfirming] = useState(false);
  const rows = query.data?.runDirectories.nodes ?? [];
  const chosen = rows.filter(({ job }) => ticked.includes(job.id));

  function size(bytes: number) {
    const power = Math.min(UNITS.length - 1, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
    return `${format.number(bytes / 1000 ** power)} ${UNITS[power]}`;
  }
  async function remove() {
    const answer = await request(RemoveRunDirectories, { jobIds: chosen.map(({ job }) => job.id) });
    const { freedBytes, remainingJobIds } = answer.removeRunDirectories;
    const ids = remainingJobIds.join(", ");
    setTicked([]);
    toast({ message: t("freed", { size: size(freedBytes) }) });
    if (ids) toast({ color: "red", message: t("remaining", { ids }), autoClose: false });
  }

  const columns: Column<Directory>[] = [
    {
      width: 28,
      header: (
        <Checkbox
          size="xs"
          aria-label={t("selectPage")}
          checked={chosen.length === rows.length}
          onChange={() => setTicked(chosen.length === rows.length ? [] : rows.map(({ job }) => job.id))}
        />
      ),
      cell: ({ job: { id } }) => (
        <Checkbox
          size="xs"
          aria-label={t("select", { id })}
          checked={ticked.includes(id)}
          onChange={() => setTicked(ticked.includes(id) ? ticked.filter((each) => each !== id) : [...ticked, id])}
        />
      ),
    },
    {
      header: common("job"),
      cell: ({ job, path, sharedWith }) => (
        <div style={{ overflowWrap: "anywhere" }}>
          <Anchor component={Link} to={`/jobs/${job.id}`} inherit c="inherit" fw={560}>
            {job.name}
          </Anchor>
          <Text size="xs" c="dimmed">
            {path}
          </Text>
          {sharedWith > 0 && <Text size="xs">{t("sharedWith", { count: sharedWith })}</Text>}
        </div>
      ),
    },
    { header: t("ended"), from: "sm", cell: ({ job }) => job.endedAt && <Time at={job.endedAt} /> },
    { header: t("size"), align: "right", cell: ({ bytes, logBytes }) => size(bytes + logBytes) },
  ];
  const removeButton = (
    <Button size="xs" variant="default" disabled={chosen.length === 0} onClick={() => setConfirming(true)}>
      {t("remove")}
    </Button>
  );

  return (
    <Panel title={t("tab.storage")} description={t("directoriesBody")} actions={removeButton} flush>
      <Loaded query={query}>
        {({ runDirectories: { pageInfo } }) => (
          <div>
            <DataTable
              label={t("tab.storage")}
              columns={columns}
              rows={rows}
              rowKey={({ job }) => job.id}
              empty={<Empty icon={IconFolder} title={t("noDirectories")} />}
            />
            <Pager paging={paging} pageInfo={pageInfo} />
          </div>
        )}
      </Loaded>
      {isConfirming && (
        <ConfirmDialog
          danger
          title={t("removeTitle", { count: chosen.length })}
          confirmLabel={t("remove")}
          onConfirm={remove}
          onClose={() => setConfirming(false)}
        >
          <Text size="sm">
            {t("removeBody", { size: size(chosen.reduce((sum, { bytes, logBytes }) => sum + bytes + logBytes, 0)) })}
          </Text>
        </ConfirmDialog>
      )}
    </Panel>
  );
}
