import { Anchor, Button, Group, Text } from "@mantine/core";
import { useState } from "react";
import { Link } from "react-router";
import { useSession } from "@/api/session";
import type { JobArrayFragment, JobRowFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { ArrayCounts } from "@/jobs/ArrayCounts";
import { arrayPath } from "@/jobs/arrays";
import { useJobTexts } from "@/jobs/texts";
import { Callout } from "@/ui/Callout";
import { ConfirmDialog } from "@/ui/Form";
import { Panel } from "@/ui/Page";
import { UNFINISHED } from "@/ui/Pill";
import { controllableJobs } from "./selection";
import { useTexts } from "./texts";
import { useControlMany } from "./useControlMany";

interface ArrayPanelProps {
  array: JobArrayFragment;
  /** Any job of it, which tells whose it is and whether the reader may control it. */
  member: Pick<JobRowFragment, "actions" | "user">;
  withLink?: boolean;
}

/** How a whole array or sweep stands, and what can be done to all of it. */
export function ArrayPanel({ array, member, withLink }: ArrayPanelProps) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const common = useCommon();
  const controlMany = useControlMany();
  const { me } = useSession();
  const [asked, setAsked] = useState<"CANCEL" | "RETRY">();
  const { id, summary, throttle } = array;
  const kind = array.isSweep ? "sweep" : "array";
  const counts = { CANCEL: summary.unfinished, RETRY: summary.failed };
  const counted = (count: number) => ({ jobs: common("jobCount", { count }) });

  async function carryOut(action: "CANCEL" | "RETRY") {
    const states = action === "CANCEL" ? UNFINISHED : ["FAILED" as const];
    const jobs = await controllableJobs({ array: id, states, latestTries: true });
    await controlMany(action, [...jobs.keys()]);
  }

  const size = [jobTexts(`size.${kind}`, { count: summary.total }), throttle && t("throttle", { count: throttle })];
  return (
    <Panel title={t(`title.${kind}`, { id, name: array.name })} description={size.filter(Boolean).join(" · ")}>
      <Group justify="space-between" gap="sm">
        <ArrayCounts array={array} />
        <Group gap="xs">
          {withLink && (
            <Anchor component={Link} to={arrayPath(id)} size="sm">
              {t(`open.${kind}`)}
            </Anchor>
          )}
          {(["RETRY", "CANCEL"] as const)
            .filter((action) => counts[action] > 0 && member.actions.length > 0)
            .map((action) => (
              <Button key={action} size="xs" variant="default" onClick={() => setAsked(action)}>
                {t(`whole.${action}`)}
              </Button>
            ))}
        </Group>
      </Group>
      {asked && (
        <ConfirmDialog
          title={t(`title.${kind}`, { id, name: array.name })}
          confirmLabel={t(`confirm.${asked}`, counted(counts[asked]))}
          cancelLabel={common("goBack")}
          danger={asked === "CANCEL"}
          onConfirm={() => carryOut(asked)}
          onClose={() => setAsked(undefined)}
        >
          <Text size="sm">{t(`effect.${asked}`)}</Text>
          {member.user.username !== me.username && (
            <Callout tone="warn" title={t("submittedBy", { name: member.user.username })}>
              {asked === "CANCEL" && t("theyAreTold")}
            </Callout>
          )}
        </ConfirmDialog>
      )}
    </Panel>
  );
}
