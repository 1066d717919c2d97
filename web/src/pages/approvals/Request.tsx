import { Avatar, Box, Button, Group, SimpleGrid, Stack, Text, TextInput, Title } from "@mantine/core";
import { useRef, useState } from "react";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { ChangeInput, InboxRequestFragment } from "@/gql/graphql";
import { QueuePreview } from "@/previews/QueuePreview";
import { draftOf, quotaChanges } from "@/quota/draft";
import { Callout } from "@/ui/Callout";
import { Panel } from "@/ui/Page";
import { Pill, type Tone } from "@/ui/Pill";
import { useHasSettled } from "@/ui/steady";
import { TeamLabel } from "@/ui/TeamLabel";
import { RelativeTime } from "@/ui/Time";
import { useAction } from "@/ui/toast";
import { useClashWording } from "../calendar/clash";
import classes from "./approvals.module.css";
import { RequestFacts } from "./RequestFacts";
import { useTexts } from "./texts";

graphql(`
  fragment InboxRequest on Approval {
    id
    kind
    state
    reason
    note
    createdAt
    expiresAt
    canDecide
    canWithdraw
    costPerHour
    timeLimitSeconds
    requestedBudget
    quotaChanges
    until
    booking {
      ...BookedGpus
      clash {
        ...Clash
      }
    }
    requester {
      username
      displayName
    }
    decidedBy {
      username
      displayName
    }
    deciders {
      username
      displayName
    }
    team {
      key
      monthlyBudget
      spentThisMonth
    }
    job {
      id
      name
      gpus
      series
    }
    limits {
      ...Reason
    }
    currentQuota {
      ...QuotaLimits
    }
    requestedQuota {
      ...QuotaLimits
    }
  }
`);

const Decide = graphql(`
  mutation Decide($id: ID!, $approve: Boolean!, $note: String) {
    decideApproval(id: $id, approve: $approve, note: $note) {
      id
    }
  }
`);

const TONES: Record<InboxRequestFragment["state"], Tone> = {
  PENDING: "warn",
  APPROVED: "good",
  REJECTED: "bad",
  EXPIRED: "neutral",
  MOOT: "neutral",
};

/** What approving would change in the configuration. An exception changes nothing there, and a booking has its clash. */
function changeOf({
  kind,
  team,
  requester,
  requestedBudget,
  currentQuota,
  requestedQuota,
}: InboxRequestFragment): ChangeInput | null {
  const quota = quotaChanges(currentQuota, draftOf(requestedQuota));
  if (kind === "USER_QUOTA") return { userQuota: { username: requester.username, quota } };
  if (kind === "EXCEPTION" || kind === "BOOKING" || !team) return null;
  return kind === "TEAM_QUOTA"
    ? { teamQuota: { team: team.key, quota } }
    : { teamBudget: { team: team.key, budget: requestedBudget } };
}

export function Request({ approval }: { approval: InboxRequestFragment }) {
  const t = useTexts();
  const { isAdmin } = useSession();
  const wordClash = useClashWording();
  const { kind, state, requester, team } = approval;
  const clash = state === "PENDING" && approval.booking?.clash;
  const name = requester.displayName ?? requester.username;
  const isWithdrawn = state === "REJECTED" && approval.decidedBy?.username === requester.username;
  const change = isAdmin && approval.canDecide && changeOf(approval);
  return (
    <Panel>
      <Stack component="article" aria-label={t(kind, { name })} gap="md">
        <Group wrap="nowrap" align="flex-start" gap="sm">
          <Avatar name={name} aria-hidden visibleFrom="xs" styles={{ placeholder: { color: "var(--neutral)" } }} />
          <Box flex={1} miw={0}>
            <Title order={2}>{t(kind, { name })}</Title>
            <Group gap="2px 12px" fz="sm" c="dimmed">
              {team && <TeamLabel team={team.key} />}
              <RelativeTime at={approval.createdAt} />
            </Group>
          </Box>
          <Pill tone={isWithdrawn ? "neutral" : TONES[state]}>{t(`state.${isWithdrawn ? "WITHDRAWN" : state}`)}</Pill>
        </Group>
        <SimpleGrid cols={{ base: 1, md: 2 }} spacing="xl" verticalSpacing="md" style={{ alignItems: "start" }}>
          <blockquote className={classes.reason}>{approval.reason}</blockquote>
          <RequestFacts approval={approval} />
        </SimpleGrid>
        {change && <QueuePreview title={t("ifApproved")} change={change} />}
        {clash && (
          <Callout tone="warn" title={t("cannotApprove")}>
            {wordClash(clash, "asked")}
          </Callout>
        )}
        {state === "PENDING" && <Decision approval={approval} name={name} />}
      </Stack>
    </Panel>
  );
}

function Decision({
  approval: { id, canDecide, canWithdraw, deciders, booking },
  name,
}: {
  approval: InboxRequestFragment;
  name: string;
}) {
  const t = useTexts();
  const [note, setNote] = useState("");
  const { act, isBusy } = useAction();
  const row = useRef<HTMLDivElement>(null);
  const isHeld = !useHasSettled(row) || isBusy;
  const decides = (approve: boolean, done: string) => ({
    "aria-disabled": isHeld,
    "data-disabled": isHeld || undefined,
    onClick: () => isHeld || act(() => request(Decide, { id, approve, note: note.trim() || null }).then(() => done)),
  });
  const names = deciders.map((user) => user.displayName ?? user.username).join(", ");
  return (
    <Group ref={row} className={classes.decision} gap="xs" justify="flex-end">
      {canDecide ? (
        <>
          <TextInput
            flex="1 1 16rem"
            aria-label={t("note", { name })}
            placeholder={t("note", { name })}
            value={note}
            onChange={(event) => setNote(event.currentTarget.value)}
          />
          <Button variant="default" {...decides(false, t("rejected", { name }))}>
            {t("reject")}
          </Button>
          <Button disabled={Boolean(booking?.clash)} {...decides(true, t("approved", { name }))}>
            {t("approve")}
          </Button>
        </>
      ) : (
        <Text flex="1 1 12rem" size="sm" c="dimmed">
          {names ? t("waitsFor", { names }) : t("nobody")}
        </Text>
      )}
      {canWithdraw && (
        <Button variant="default" {...decides(false, t("withdrawn"))}>
          {t("withdraw")}
        </Button>
      )}
    </Group>
  );
}
