import { Button, Stack, Text, Textarea } from "@mantine/core";
import { useState } from "react";
import { Link } from "react-router";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { JobDetailFragment, JobRequestQuery, ReasonFragment } from "@/gql/graphql";
import { Gates } from "@/jobs/Gates";
import { ExpectedStart } from "@/jobs/ExpectedStart";
import { useJobTexts } from "@/jobs/texts";
import { useReasonWording } from "@/reasons/wording";
import { Callout } from "@/ui/Callout";
import { FormDialog, useForm } from "@/ui/Form";
import { Panel } from "@/ui/Page";
import { useAction } from "@/ui/toast";
import { useTexts } from "./texts";

const JobRequest = graphql(`
  query JobRequest($id: ID!) {
    approvals(filter: { job: $id }, first: 1) {
      nodes {
        id
        state
        note
        expiresAt
        canDecide
        canWithdraw
        decidedBy {
          username
        }
        deciders {
          username
        }
      }
    }
  }
`);

const AskException = graphql(`
  mutation AskException($id: ID!, $reason: String!) {
    requestException(jobId: $id, reason: $reason) {
      id
    }
  }
`);

const WithdrawException = graphql(`
  mutation WithdrawException($id: ID!) {
    decideApproval(id: $id, approve: false) {
      id
    }
  }
`);

export function Waiting({ job }: { job: JobDetailFragment }) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const { me, isAuditor } = useSession();
  const isMine = me.username === job.user.username && !isAuditor;
  const approval = useLiveQuery(JobRequest, { id: job.id }, ["APPROVALS", "CONFIG"]).data?.approvals.nodes[0];
  const [isAsking, setAsking] = useState(false);
  const teamLimits = job.gateReasons.filter((reason) => reason.code === "TEAM_QUOTA");
  const ask = isMine && teamLimits.length > 0 && approval?.state !== "PENDING" && (
    <Button size="xs" onClick={() => setAsking(true)}>
      {t("askException")}
    </Button>
  );

  return (
    <Panel title={t("waiting")} actions={ask}>
      <Stack gap="md">
        {approval && <RequestState approval={approval} submitter={job.user.username} />}
        {job.gateReasons.length === 0 && <Text c="dimmed">{jobTexts("aboutToStart")}</Text>}
        <Gates reasons={job.gateReasons} isMine={isMine} />
        <ExpectedStart place={job.queuePlace} forecast={job.forecast} />
      </Stack>
      {isAsking && <ExceptionDialog id={job.id} limits={teamLimits} onClose={() => setAsking(false)} />}
    </Panel>
  );
}

interface RequestStateProps {
  approval: JobRequestQuery["approvals"]["nodes"][number];
  submitter: string;
}

function RequestState({ approval, submitter }: RequestStateProps) {
  const t = useTexts();
  const format = useFormat();
  const { act, isBusy } = useAction();
  const { id, state, decidedBy, deciders } = approval;
  if (state === "MOOT" || decidedBy?.username === submitter) return null;
  const title = t(`request.${state}`, { name: decidedBy?.username });
  if (state !== "PENDING") {
    return (
      <Callout tone={state === "APPROVED" ? "good" : "neutral"} title={title}>
        {approval.note}
      </Callout>
    );
  }

  const action = approval.canWithdraw ? (
    <Button size="xs" variant="default" loading={isBusy} onClick={() => act(() => request(WithdrawException, { id }))}>
      {t("withdraw")}
    </Button>
  ) : (
    approval.canDecide && (
      <Button component={Link} to="/approvals" size="xs" variant="default">
        {t("decide")}
      </Button>
    )
  );
  const names = deciders.map(({ username }) => username).join(", ");
  return (
    <Callout title={title} action={action}>
      {t(names ? "deciders" : "noDeciders", { names, time: format.dateTime(approval.expiresAt) })}
    </Callout>
  );
}

function ExceptionDialog({ id, limits, onClose }: { id: string; limits: ReasonFragment[]; onClose: () => void }) {
  const t = useTexts();
  const word = useReasonWording();
  const form = useForm({ reason: "" }, ({ reason }) => request(AskException, { id, reason }).then(onClose));
  return (
    <FormDialog title={t("askException")} submitLabel={t("send")} form={form} onClose={onClose}>
      <Text size="sm" c="dimmed">
        {t("exceptionBody")}
      </Text>
      {limits.map(word).map(({ sentence }) => (
        <Callout key={sentence} tone="neutral">
          {sentence}
        </Callout>
      ))}
      <Textarea label={t("reason")} required rows={3} data-autofocus {...form.field("reason")} />
    </FormDialog>
  );
}
