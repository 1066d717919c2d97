import { Button, CloseButton, Group, Paper, Text } from "@mantine/core";
import { IconArrowBarToDown, IconArrowBarToUp } from "@tabler/icons-react";
import { useSession } from "@/api/session";
import type { JobAction, JobFilter } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { ACTIONS } from "@/jobs/control";
import { useJobTexts } from "@/jobs/texts";
import { Callout } from "@/ui/Callout";
import { ConfirmDialog } from "@/ui/Form";
import { useAction } from "@/ui/toast";
import { useDialog } from "@/ui/useDialog";
import { MoveDialog } from "./MoveDialog";
import { canMove, ENDS, type End } from "./order";
import { controllableJobs, type Selected, type Selection } from "./selection";
import { useTexts } from "./texts";
import { useControlMany } from "./useControlMany";

/** As many as one person can have unfinished. */
const MOST_AT_ONCE = 20_000;
const MOST_NAMED = 10;

interface BulkBarProps {
  selection: Selection;
  onSelect: (selection: Selection) => void;
  filter: JobFilter;
  /** How many jobs match, where their rows take more than one page. */
  total?: number;
}

export function BulkBar({ selection, onSelect, filter, total }: BulkBarProps) {
  const t = useTexts();
  const jobTexts = useJobTexts();
  const { act, isBusy } = useAction();
  const { dialog, open } = useDialog();
  const jobsFor = (action: JobAction) => [...selection.values()].filter(({ actions }) => actions.includes(action));
  const confirm = (action: JobAction) =>
    open((close) => (
      <BulkDialog action={action} jobs={jobsFor(action)} onDone={() => onSelect(new Map())} onClose={close} />
    ));
  const selected = [...selection.values()];
  const confirmMove = (end: End) =>
    open((close) => <MoveDialog end={end} selected={selected} onDone={() => onSelect(new Map())} onClose={close} />);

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
        {selected.some(canMove) &&
          ENDS.map((end) => (
            <Button
              key={end}
              size="xs"
              variant="default"
              leftSection={
                end === "first" ? (
                  <IconArrowBarToUp size={14} aria-hidden />
                ) : (
                  <IconArrowBarToDown size={14} aria-hidden />
                )
              }
              onClick={() => confirmMove(end)}
            >
              {t(`put.${end}`)}
            </Button>
          ))}
        {ACTIONS.filter(([action]) => jobsFor(action).length > 0).map(([action, Picture]) => (
          <Button
            key={action}
            size="xs"
            variant="default"
            leftSection={<Picture size={14} aria-hidden />}
            onClick={() => confirm(action)}
          >
            {jobTexts(`action.${action}`)}
          </Button>
        ))}
        <CloseButton aria-label={t("deselect")} onClick={() => onSelect(new Map())} />
      </Group>
      {dialog}
    </Paper>
  );
}

interface BulkDialogProps {
  action: JobAction;
  jobs: Selected[];
  onDone: () => void;
  onClose: () => void;
}

function BulkDialog({ action, jobs, onDone, onClose }: BulkDialogProps) {
  const t = useTexts();
  const common = useCommon();
  const { me } = useSession();
  const controlMany = useControlMany();
  const title = t(`confirm.${action}`, { jobs: common("jobCount", { count: jobs.length }) });
  const others = jobs.filter(({ user }) => user.username !== me.username);
  const people = [...Map.groupBy(others, ({ user }) => user.username)];
  const names = people.slice(0, MOST_NAMED).map(([name, { length }]) => `${name} (${length})`);

  async function carryOut() {
    const ids = jobs.map(({ id }) => id);
    await controlMany(action, ids);
    onDone();
  }

  return (
    <ConfirmDialog
      title={title}
      confirmLabel={title}
      cancelLabel={common("goBack")}
      danger={action === "CANCEL"}
      onConfirm={carryOut}
      onClose={onClose}
    >
      <Text size="sm">{t(`effect.${action}`)}</Text>
      {others.length > 0 && (
        <Callout tone="warn" title={t("ofOthers", { count: others.length })}>
          {names.join(", ") + (people.length > MOST_NAMED ? ", …" : "")}
          {(action === "CANCEL" || action === "PAUSE") && <div>{t("theyAreTold")}</div>}
        </Callout>
      )}
    </ConfirmDialog>
  );
}
