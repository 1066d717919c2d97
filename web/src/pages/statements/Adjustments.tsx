import { Anchor, Box, Button, Text } from "@mantine/core";
import { Link } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { BillAdjustmentsQuery, MonthBillQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { RowMenu } from "@/ui/RowMenu";
import { Time } from "@/ui/Time";
import type { OpenDialog } from "@/ui/useDialog";
import { AdjustDialog, ReverseDialog } from "./AdjustDialogs";
import { useBooksTexts } from "./booksTexts";
import { LossCreditDialog, PriceCreditDialog } from "./CreditDialogs";
import type { Selection } from "./selection";
import { useTexts } from "./texts";

const BillAdjustments = graphql(`
  query BillAdjustments(
    $period: String
    $team: String
    $project: String
    $user: String
    $series: String
    $branch: BranchInput
    $first: Int!
    $after: String
  ) {
    bill(period: $period, team: $team, project: $project, user: $user, series: $series, branch: $branch) {
      adjustments(first: $first, after: $after) {
        totalCount
        pageInfo {
          hasNextPage
          endCursor
        }
        nodes {
          id
          at
          kind
          amount
          reason
          author
          origin
          teamKey
          jobId
          credit
          reverses
          reversedBy
        }
      }
    }
  }
`);

type Adjustment = BillAdjustmentsQuery["bill"]["adjustments"]["nodes"][number];

export function Adjustments({ bill, selection, open }: MonthBillQuery & { selection: Selection; open: OpenDialog }) {
  const t = useBooksTexts();
  const words = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { isAdmin, teamName } = useSession();
  const { groupBy: _, ...variables } = selection.variables;
  const paging = usePaging("adjustments", variables, 10);
  const query = useLiveQuery(BillAdjustments, { ...variables, ...paging.variables }, ["HISTORY"]);
  if (!isAdmin && !query.data?.bill.adjustments.totalCount) return null;

  // What is made goes on the open month, so that is shown next.
  const handlers = (onClose: () => void) => ({
    onClose,
    onMade: (period: string) => bill.months.includes(period) || selection.set({ period }),
  });
  const actions = (
    [
      ["adjust", AdjustDialog],
      ["creditPrice", PriceCreditDialog],
      ["creditLosses", LossCreditDialog],
    ] as const
  ).map(([name, Dialog]) => (
    <Button key={name} size="xs" variant="default" onClick={() => open((close) => <Dialog {...handlers(close)} />)}>
      {t(name)}
    </Button>
  ));
  const menu = ({ id, credit, reverses, reversedBy }: Adjustment) =>
    !reverses &&
    !reversedBy && (
      <RowMenu
        subject={t("adjustment", { id })}
        items={[
          { label: t("reverse"), onClick: () => open((close) => <ReverseDialog id={id} {...handlers(close)} />) },
          credit != null && {
            label: t("reverseCredit", { credit }),
            onClick: () => open((close) => <ReverseDialog id={id} credit={credit} {...handlers(close)} />),
          },
        ]}
      />
    );
  const history = (made: Adjustment) =>
    [
      t(made.kind, made),
      made.origin && t("forMonth", { month: format.month(made.origin) }),
      made.reversedBy && t("reversedBy", made),
    ]
      .filter(Boolean)
      .join(" · ");
  const job = ({ jobId }: Adjustment) =>
    jobId && (
      <Anchor component={Link} to={`/jobs/${jobId}`} inherit underline="always">
        {common("job")} #{jobId}
      </Anchor>
    );
  const payer = (made: Adjustment) => (
    <Noted note={job(made)}>{made.teamKey ? teamName(made.teamKey) : common("noTeam")}</Noted>
  );
  const reason = (made: Adjustment) => (
    <>
      <Noted note={history(made)}>{made.reason}</Noted>
      <Box hiddenFrom="xs" mt={4}>
        {payer(made)}
      </Box>
    </>
  );

  return (
    <Panel title={t("adjustments")} description={t("adjustmentsBody")} actions={isAdmin && actions} flush>
      <Loaded query={query}>
        {({ bill: { adjustments } }) =>
          adjustments.totalCount === 0 ? (
            <Text size="sm" c="dimmed" px={18} pb="sm">
              {t("noAdjustments")}
            </Text>
          ) : (
            <div>
              <DataTable
                label={t("adjustments")}
                rows={adjustments.nodes}
                rowKey={({ id }) => id}
                columns={[
                  { header: "#", from: "sm", cell: ({ id }) => <Dim>{id}</Dim> },
                  { header: t("reason"), cell: reason },
                  {
                    header: common("team"),
                    width: "28%",
                    from: "xs",
                    cell: payer,
                  },
                  {
                    header: t("madeBy"),
                    from: "md",
                    cell: ({ author, at }) => <Noted note={<Time at={at} />}>{author}</Noted>,
                  },
                  { header: words("amount"), align: "right", cell: ({ amount }) => format.money(amount) },
                  isAdmin && { align: "right", cell: menu },
                ]}
              />
              <Pager paging={paging} {...adjustments} />
            </div>
          )
        }
      </Loaded>
    </Panel>
  );
}
