import { Button, Text } from "@mantine/core";
import { IconClockPlus, IconCopy, IconPlayerTrackNext } from "@tabler/icons-react";
import { useState } from "react";
import { Link, useNavigate } from "react-router";
import { useFormat } from "@/format";
import type { JobAction, JobDetailFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { ACTIONS, controlJobs, retryJob } from "@/jobs/control";
import { hasRun } from "@/jobs/row";
import { useJobTexts } from "@/jobs/texts";
import { ConfirmDialog } from "@/ui/Form";
import { useAction } from "@/ui/toast";
import { useTexts } from "./texts";
import { ContinueDialog, ExtendDialog } from "./TimeDialogs";

export function Actions({ job }: { job: JobDetailFragment }) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const common = useCommon();
  const format = useFormat();
  const navigate = useNavigate();
  const { act, isBusy } = useAction();
  const [dialog, setDialog] = useState<"cancel" | "extend" | "continue">();
  const close = () => setDialog(undefined);
  const canExtend = job.actions.includes("CANCEL") && job.timeLimitSeconds != null;
  const canContinue = job.actions.includes("RETRY") && job.state !== "SUCCEEDED" && hasRun(job);

  async function carryOut(action: JobAction) {
    if (action === "RETRY") await navigate(`/jobs/${await retryJob({ id: job.id })}`);
    else await controlJobs(action, [job.id]);
  }

  return (
    <>
      {job.launch && (
        <Button
          component={Link}
          to={`/submit?from=${job.id}`}
          variant="default"
          leftSection={<IconCopy size={16} aria-hidden />}
        >
          {t("copy")}
        </Button>
      )}
      {canExtend && (
        <Button
          variant="default"
          leftSection={<IconClockPlus size={16} aria-hidden />}
          onClick={() => setDialog("extend")}
        >
          {t("extend")}
        </Button>
      )}
      {canContinue && (
        <Button
          variant="default"
          leftSection={<IconPlayerTrackNext size={16} aria-hidden />}
          onClick={() => setDialog("continue")}
        >
          {t("continue")}
        </Button>
      )}
      {ACTIONS.filter(([action]) => job.actions.includes(action)).map(([action, Picture]) => (
        <Button
          key={action}
          variant={action === "RESUME" ? "filled" : "default"}
          leftSection={<Picture size={16} aria-hidden />}
          onClick={() => (action === "CANCEL" ? setDialog("cancel") : isBusy || act(() => carryOut(action)))}
        >
          {jobTexts(`action.${action}`)}
        </Button>
      ))}
      {dialog === "extend" && <ExtendDialog job={job} onClose={close} />}
      {dialog === "continue" && <ContinueDialog job={job} onClose={close} />}
      {dialog === "cancel" && (
        <ConfirmDialog
          danger
          title={t("cancelJob")}
          confirmLabel={t("cancelJob")}
          cancelLabel={common("goBack")}
          onConfirm={() => carryOut("CANCEL")}
          onClose={close}
        >
          <Text size="sm">{t("cancelBody", { name: job.name, grace: format.duration(job.graceSeconds) })}</Text>
        </ConfirmDialog>
      )}
    </>
  );
}
