import { Button, CloseButton, Group, Paper, Text } from "@mantine/core";
import { useState } from "react";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { JobAction, JobFilter, MatchingJobsQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { ACTIONS, controlJobs } from "@/jobs/control";
import { useJobTexts } from "@/jobs/texts";
import { ConfirmDialog } from "@/ui/Form";
import { useAction, useToast } from "@/ui/toast";
import { useTexts } from "./texts";

const MatchingJobs = graphql(`
  query MatchingJobs($filter: JobFilter!, $after: String) {
    jobs(filter: $filter, first: 500, after: $after) {
      nodes {
        id
        actions
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

/** As many as one person can have unfinished. */
const MOST_AT_ONCE = 20_000;

/** What may be done to each job, by its id. */
export type Selection = Map<string, JobAction[]>;

async function controllableJobs(filter: JobFilter): Promise<Selection> {
  const found: Selection = new Map();
  let page: MatchingJobsQuery["jobs"] | undefined;
  do {
    page = (await request(MatchingJobs, { filter, after: page?.pageInfo.endCursor })).jobs;
    for (const { id, actions } of page.nodes) if (actions.length > 0) found.set(id, actions);
  } while (page.pageInfo.hasNextPage);
  return found;
}

interface BulkBarProps {
  selection: Selection;
  onSelect: (selection: Selection) => void;
  filter: JobFilter;
  /** How many jobs match, where they take more than one page. */
  total?: number;
}

export function BulkBar({ selection, onSelect, filter, total }: BulkBarProps) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const common = useCommon();
  const toast = useToast();
  const { act, isBusy } = useAction();
  const [asked, setAsked] = useState<JobAction>();
  const idsFor = (action: JobAction) => [...selection].filter(([, may]) => may.includes(action)).map(([id]) => id);
  const counted = (ids: string[]) => ({ jobs: common("jobCount", { count: ids.length }) });

  async function carryOut(action: JobAction) {
    toast({ message: t(`done.${action}`, counted(await controlJobs(action, idsFor(action)))) });
    onSelect(new Map());
  }

  return (
    <Paper withBorder shadow="lg" radius="lg" p="xs" pl="md" pos="sticky" bottom={16} mr="auto">
      <Group gap="xs">
        <Text size="sm" fw={600} role="status">
          {t("selected", { count: selection.size })}
        </Text>
        {total !== undefined && selection.size < total && total <= MOST_AT_ONCE && (
          <Button
            size="xs"
            variant="subtle"
            loading={isBusy}
            onClick={() => act(async () => onSelect(await controllableJobs(filter)))}
          >
            {t("selectAll", { count: total })}
          </Button>
        )}
        {ACTIONS.filter(([action]) => idsFor(action).length > 0).map(([action, Picture]) => (
          <Button
            key={action}
            size="xs"
            variant="default"
            leftSection={<Picture size={14} aria-hidden />}
            onClick={() => setAsked(action)}
          >
            {jobTexts(`action.${action}`)}
          </Button>
        ))}
        <CloseButton aria-label={t("deselect")} onClick={() => onSelect(new Map())} />
      </Group>
      {asked && (
        <ConfirmDialog
          title={t(`confirm.${asked}`, counted(idsFor(asked)))}
          confirmLabel={t(`confirm.${asked}`, counted(idsFor(asked)))}
          cancelLabel={common("goBack")}
          danger={asked === "CANCEL"}
          onConfirm={() => carryOut(asked)}
          onClose={() => setAsked(undefined)}
        >
          <Text size="sm">{t(`effect.${asked}`)}</Text>
        </ConfirmDialog>
      )}
    </Paper>
  );
}
