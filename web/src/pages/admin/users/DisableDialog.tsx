import { Anchor, Checkbox, Group, Stack, Text } from "@mantine/core";
import { Link } from "react-router";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import type { LeftBehindQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useSizeWording } from "@/jobs/size";
import { Callout } from "@/ui/Callout";
import { Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { FormDialog, useForm } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { TeamLabel } from "@/ui/TeamLabel";
import { useToast } from "@/ui/toast";
import { useTexts } from "./texts";

const LeftBehind = graphql(`
  query LeftBehind($username: String!) {
    previewDisable(username: $username) {
      runningJobs
      teamsWithoutOwner {
        key
      }
      jobs(first: 5) {
        totalCount
        nodes {
          id
          name
          state
          gpus
          series
          project
        }
      }
    }
  }
`);

const DisableUser = graphql(`
  mutation DisableUser($username: String!, $cancelJobs: Boolean!) {
    disableUser(username: $username, cancelJobs: $cancelJobs) {
      cancelledJobs
    }
  }
`);

interface DisableProps {
  username: string;
  /** It is disabled already, and only its jobs are left to cancel. */
  isDisabled: boolean;
  onClose: () => void;
}

export function DisableDialog({ username, isDisabled, onClose }: DisableProps) {
  const t = useTexts();
  const common = useCommon();
  const toast = useToast();
  const query = useLiveQuery(LeftBehind, { username }, ["JOBS", "CONFIG"]);
  const form = useForm({ cancelJobs: isDisabled }, async ({ cancelJobs }) => {
    const { disableUser } = await request(DisableUser, { username, cancelJobs });
    if (cancelJobs) toast({ message: t("cancelled", { count: disableUser.cancelledJobs }) });
    onClose();
  });
  const action = isDisabled ? "cancelJobs" : form.values.cancelJobs ? "disableAndCancel" : "disable";

  return (
    <FormDialog
      danger
      size="lg"
      title={t(isDisabled ? "cancelJobsTitle" : "disableTitle", { name: username })}
      form={form}
      submitLabel={t(action)}
      cancelLabel={common("close")}
      onClose={onClose}
    >
      {!isDisabled && <Text size="sm">{t("disableBody")}</Text>}
      <Loaded query={query}>
        {({ previewDisable: left }) => (
          <Stack gap="md">
            {left.teamsWithoutOwner.length > 0 && (
              <Callout tone="warn" title={t("noOwner", { count: left.teamsWithoutOwner.length })}>
                {t("noOwnerBody")}
                <Group gap="2px 12px" mt={4}>
                  {left.teamsWithoutOwner.map(({ key }) => (
                    <TeamLabel key={key} team={key} />
                  ))}
                </Group>
              </Callout>
            )}
            <Jobs username={username} {...left} />
            {!isDisabled && (left.jobs.totalCount > 0 || form.values.cancelJobs) && (
              <Checkbox label={t("alsoCancel")} description={t("alsoCancelHelp")} {...form.toggle("cancelJobs")} />
            )}
          </Stack>
        )}
      </Loaded>
    </FormDialog>
  );
}

function Jobs({ username, jobs, runningJobs }: LeftBehindQuery["previewDisable"] & { username: string }) {
  const t = useTexts();
  const common = useCommon();
  const size = useSizeWording();
  if (jobs.totalCount === 0) return <Text size="sm">{t("noJobs")}</Text>;
  const title = t("unfinished", { count: jobs.totalCount, running: runningJobs });
  const seeAll = jobs.totalCount > jobs.nodes.length && (
    <Anchor component={Link} to={`/queue?${new URLSearchParams({ user: username })}`} size="sm">
      {t("seeAll")}
    </Anchor>
  );
  return (
    <Panel title={title} actions={seeAll} flush>
      <DataTable
        label={title}
        rows={jobs.nodes}
        rowKey={({ id }) => id}
        columns={[
          { header: common("job"), cell: (job) => <Noted note={`#${job.id} · ${job.project}`}>{job.name}</Noted> },
          { header: t("state"), cell: (job) => common(`state.${job.state}`) },
          { header: t("gpus"), align: "right", cell: (job) => size(job.gpus, job.series) },
        ]}
      />
    </Panel>
  );
}
