import { Box, Button, Group } from "@mantine/core";
import { useLiveQuery } from "@/api/live";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { useSizeWording } from "@/jobs/size";
import { Dim, JobLink, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Dialog } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { Pager, usePaging } from "@/ui/Pager";
import { Pill } from "@/ui/Pill";
import { Time } from "@/ui/Time";
import { placeOf, type Line, type Selection } from "./selection";
import { useTexts } from "./texts";

graphql(`
  fragment ChargePage on ChargeConnection {
    totalCount
    pageInfo {
      hasNextPage
      endCursor
    }
    nodes {
      amount
      carriedInAmount
      period
      origin
      gpuSeconds
      job {
        id
        name
        gpus
        series
        project
        endedAt
        user {
          username
        }
      }
    }
  }
`);

const Charges = graphql(`
  query Charges(
    $isBill: Boolean!
    $groupBy: GroupBy!
    $period: String
    $team: String
    $project: String
    $user: String
    $series: String
    $branch: BranchInput
    $line: LineInput
    $first: Int!
    $after: String
  ) {
    bill(
      groupBy: $groupBy
      period: $period
      team: $team
      project: $project
      user: $user
      series: $series
      branch: $branch
    ) @include(if: $isBill) {
      jobs(line: $line, first: $first, after: $after) {
        ...ChargePage
      }
    }
    usage(
      groupBy: $groupBy
      period: $period
      team: $team
      project: $project
      user: $user
      series: $series
      branch: $branch
    ) @skip(if: $isBill) {
      jobs(line: $line, first: $first, after: $after) {
        ...ChargePage
      }
    }
  }
`);

interface ChargesProps {
  title: string;
  selection: Selection;
  /** Left out for the jobs of all lines. */
  line?: Line;
  isBill: boolean;
  onClose: () => void;
}

/** The jobs behind a line, and the ways to break it down further. */
export function ChargesDialog({ title, selection, line, isBill, onClose }: ChargesProps) {
  const t = useTexts();
  const common = useCommon();
  const size = useSizeWording();
  const format = useFormat();
  const paging = usePaging("charges", line?.path ?? line?.key, 10);
  const only = line?.path ? { branch: { path: line.path } } : { line: line && { key: line.key } };
  const variables = { ...selection.variables, ...paging.variables, isBill, ...only };
  const query = useLiveQuery(Charges, variables, ["JOBS", "HISTORY"]);
  const canSplit = line?.path || (line?.key && selection.by !== "cost-centre");
  const splits = canSplit ? (["project", "user"] as const).filter((by) => by !== selection.by && !selection[by]) : [];
  function split(by: string) {
    onClose();
    selection.set(line?.path ? { own: placeOf(line.path), under: null, by } : { [selection.by]: line?.key, by });
  }
  return (
    <Dialog title={title} size={900} onClose={onClose}>
      {splits.length > 0 && (
        <Group gap="xs" mb="xs">
          {splits.map((by) => (
            <Button key={by} size="xs" variant="default" onClick={() => split(by)}>
              {t("splitBy", { what: t(`what.${by}`) })}
            </Button>
          ))}
        </Group>
      )}
      <Loaded query={query}>
        {({ bill, usage }) => {
          const { jobs } = (bill ?? usage)!;
          return (
            <Box mx={-18} mb={-10}>
              <DataTable
                label={title}
                rows={jobs.nodes}
                rowKey={({ job, period }) => `${job.id} ${period}`}
                columns={[
                  {
                    header: common("job"),
                    cell: ({ job }) => (
                      <Noted note={`${job.user.username} · ${job.project}`}>
                        <JobLink job={job} />
                      </Noted>
                    ),
                  },
                  { header: common("gpus"), from: "sm", cell: ({ job }) => size(job.gpus, job.series) },
                  {
                    header: t("ended"),
                    from: "sm",
                    cell: ({ job }) =>
                      job.endedAt ? <Time at={job.endedAt} /> : <Pill tone="warn">{t("unfinished")}</Pill>,
                  },
                  { header: common("gpuHours"), align: "right", cell: ({ gpuSeconds }) => format.hours(gpuSeconds) },
                  isBill && {
                    header: t("amount"),
                    align: "right",
                    cell: ({ amount, origin, carriedInAmount: carried }) =>
                      amount == null ? (
                        <Dim>{t("noPrice")}</Dim>
                      ) : (
                        <Noted
                          note={
                            origin
                              ? t("forMonth", { month: format.month(origin) })
                              : carried && carried !== "0" && t("ofWhichCarried", { amount: format.money(carried) })
                          }
                        >
                          {format.money(amount)}
                        </Noted>
                      ),
                  },
                ]}
              />
              <Pager paging={paging} {...jobs} />
            </Box>
          );
        }}
      </Loaded>
    </Dialog>
  );
}
