import { Checkbox } from "@mantine/core";
import { useSession } from "@/api/session";
import type { JobRowFragment } from "@/gql/graphql";
import type { Column } from "@/ui/DataTable";
import { RowMenu } from "@/ui/RowMenu";
import { useAction } from "@/ui/toast";
import { canMove, ENDS, movableJobs, useMover, type End } from "./order";
import type { useSelection } from "./selection";
import { useTexts } from "./texts";

type JobColumn = Column<JobRowFragment> | false;

export function useCheckboxColumn(
  jobs: JobRowFragment[],
  isFolded: boolean,
  { isTicked, toggle }: ReturnType<typeof useSelection>,
): JobColumn {
  const t = useTexts();
  const selectable = jobs.filter((job) => job.actions.length > 0);
  const ticked = selectable.filter(isTicked).length;
  if (selectable.length === 0) return false;
  return {
    width: 28,
    header: (
      <Checkbox
        size="xs"
        aria-label={t("selectPage")}
        checked={ticked === selectable.length}
        indeterminate={ticked > 0 && ticked < selectable.length}
        onChange={() => toggle(selectable, ticked < selectable.length)}
      />
    ),
    cell: (job) =>
      job.actions.length > 0 && (
        <Checkbox
          size="xs"
          aria-label={
            isFolded && job.array ? t("selectArray", { name: job.array.name, id: job.array.id }) : t("select", job)
          }
          checked={isTicked(job)}
          onChange={(event) => toggle([job], event.currentTarget.checked)}
        />
      ),
  };
}

/** A menu that puts a row first or last in its team. A folded row moves as all of its waiting jobs. */
export function useOrderColumn(jobs: JobRowFragment[], isFolded: boolean): JobColumn {
  const t = useTexts();
  const { teamName } = useSession();
  const { act } = useAction();
  const move = useMover();
  const arrayOf = (job: JobRowFragment) => (isFolded ? job.array : null);
  const isOffered = (job: JobRowFragment) =>
    arrayOf(job) ? job.team?.canOrderJobs && job.array!.summary.queued > 0 : canMove(job);
  const put = async (job: JobRowFragment, end: End) =>
    move(arrayOf(job) ? await movableJobs({ array: job.array!.id }) : [job], end);
  if (!jobs.some(isOffered)) return false;
  return {
    align: "right",
    width: 44,
    cell: (job) =>
      isOffered(job) && (
        <RowMenu
          subject={`${(arrayOf(job) ?? job).name} #${(arrayOf(job) ?? job).id}`}
          items={ENDS.map((end) => ({
            label: t(`putIn.${end}`, { team: teamName(job.team!.key) }),
            onClick: () => act(() => put(job, end)),
          }))}
        />
      ),
  };
}
