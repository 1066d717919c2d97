import { Anchor, Button, Group, Stack, Text } from "@mantine/core";
import { useState } from "react";
import { Link } from "react-router";
import { useFormat } from "@/format";
import type { ReasonFragment } from "@/gql/graphql";
import { QuotaRequestDialog } from "@/quota/QuotaRequestDialog";
import { useQuotaTexts } from "@/quota/texts";
import { useCauseTexts } from "@/reasons/causeTexts";
import { useReasonWording } from "@/reasons/wording";
import { Pill } from "@/ui/Pill";
import { TeamLabel } from "@/ui/TeamLabel";
import { Dependencies } from "./Dependencies";
import classes from "./jobs.module.css";
import { useDetailTexts } from "./detailTexts";

const PERSONAL = [
  "NO_QUOTA",
  "CONCURRENT_GPUS",
  "CONCURRENT_JOBS",
  "DAILY_GPU_HOURS",
  "STORAGE",
  "PROFILE_NOT_ALLOWED",
];

interface GatesProps {
  reasons: ReasonFragment[];
  /** Whether the job is the reader's, who can then mend a personal limit. */
  isMine: boolean;
}

/** Every gate that blocks a job: its numbers, when it clears and what helps. */
export function Gates({ reasons, isMine }: GatesProps) {
  const t = useQuotaTexts();
  const causeTexts = useCauseTexts();
  const format = useFormat();
  const word = useReasonWording();
  const [askingAbout, setAskingAbout] = useState<ReasonFragment>();

  return (
    <Stack gap="xs">
      {reasons.map((reason, index) => {
        const { title, sentence, clears, remedy } = word(reason);
        const { causes, heldFor: job } = reason.inner ?? reason;
        const time = reason.clearsAt && format.dateTime(reason.clearsAt);
        return (
          <div key={index} className={classes.gate}>
            <Group gap="2px 10px">
              <Text fw={600}>{title}</Text>
              {reason.teamKey && (
                <Pill>
                  <TeamLabel team={reason.teamKey} />
                </Pill>
              )}
            </Group>
            <Text size="sm">{sentence}</Text>
            {causes.map((cause) => (
              <Text key={cause} size="sm">
                {causeTexts(cause, { job, time })}
              </Text>
            ))}
            <Text size="sm" c="dimmed">
              {clears} {remedy}{" "}
              {job && (
                <Anchor component={Link} to={`/jobs/${job}`} inherit underline="always">
                  {causeTexts("seeJob", { job })}
                </Anchor>
              )}
            </Text>
            {reason.awaited.length > 0 && <Dependencies list={reason.awaited} />}
            {isMine && PERSONAL.includes(reason.code) && reason.detail !== "QUEUE_FULL" && (
              <Group gap="xs" mt={8}>
                {reason.remedy === "CLEAN" && (
                  <Button component={Link} to="/account?tab=storage" size="xs" variant="default">
                    {t("freeSpace")}
                  </Button>
                )}
                <Button size="xs" variant="default" onClick={() => setAskingAbout(reason)}>
                  {t("ask")}
                </Button>
              </Group>
            )}
          </div>
        );
      })}
      {askingAbout && <QuotaRequestDialog about={askingAbout} onClose={() => setAskingAbout(undefined)} />}
    </Stack>
  );
}

/** What would have stopped a job, had quotas been enforced. */
export function OverlookedGates({ reasons }: { reasons: ReasonFragment[] }) {
  const t = useDetailTexts();
  const word = useReasonWording();
  if (reasons.length === 0) return null;
  return (
    <Text size="sm" c="dimmed">
      {t("overlooked")} {reasons.map((reason) => word(reason).sentence).join(" ")}
    </Text>
  );
}
