import { Text, TextInput } from "@mantine/core";
import { useNavigate } from "react-router";
import { request } from "@/api/client";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { JobDetailFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { retryJob } from "@/jobs/control";
import { secondsRun } from "@/jobs/row";
import { typedDuration, useTimeLimits } from "@/jobs/timeLimits";
import { FormDialog, useForm } from "@/ui/Form";
import { useNow } from "@/ui/Time";
import { useTexts } from "./texts";

const ExtendJob = graphql(`
  mutation ExtendJob($id: ID!, $timeLimit: String!) {
    extendJobs(ids: [$id], timeLimit: $timeLimit) {
      id
    }
  }
`);

interface Props {
  job: JobDetailFragment;
  onClose: () => void;
}

export function ExtendDialog({ job, onClose }: Props) {
  const t = useTexts();
  const format = useFormat();
  const now = useNow(1_000);
  const { atMost } = useTimeLimits();
  const form = useForm({ timeLimit: "" }, ({ timeLimit }) =>
    request(ExtendJob, { id: job.id, timeLimit }).then(onClose),
  );
  const times = { limit: format.duration(job.timeLimitSeconds!), run: format.duration(secondsRun(job, now)) };
  return (
    <FormDialog title={t("extendTitle")} submitLabel={t("extend")} form={form} onClose={onClose}>
      <Text size="sm">{t("extendBody", times)}</Text>
      <TextInput
        label={t("newTotal")}
        description={`${t("newTotalHelp")} ${atMost}`}
        required
        autoComplete="off"
        data-autofocus
        {...form.field("timeLimit")}
      />
    </FormDialog>
  );
}

export function ContinueDialog({ job, onClose }: Props) {
  const t = useTexts();
  const common = useCommon();
  const navigate = useNavigate();
  const { byDefault, atMost } = useTimeLimits();
  const form = useForm({ timeLimit: "" }, async ({ timeLimit }) => {
    const id = await retryJob({ id: job.id, keepRunDir: true, timeLimit: timeLimit.trim() || null });
    onClose();
    await navigate(`/jobs/${id}`);
  });
  return (
    <FormDialog title={t("continueTitle")} submitLabel={t("continue")} form={form} onClose={onClose}>
      <Text size="sm">{t("continueBody")}</Text>
      <TextInput
        label={t("timeLimit")}
        description={`${t("continueHelp")} ${atMost}`}
        placeholder={job.timeLimitSeconds ? typedDuration(job.timeLimitSeconds) : (byDefault ?? common("none"))}
        autoComplete="off"
        data-autofocus
        {...form.field("timeLimit")}
      />
    </FormDialog>
  );
}
