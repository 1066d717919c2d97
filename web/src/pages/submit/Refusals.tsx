import { Text } from "@mantine/core";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { useSizeWording } from "@/jobs/size";
import { useReasonWording } from "@/reasons/wording";
import { DataTable } from "@/ui/DataTable";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Time } from "@/ui/Time";
import { useTexts } from "./texts";

const MyRefusals = graphql(`
  query MyRefusals($first: Int!, $after: String) {
    myRefusals(first: $first, after: $after) {
      nodes {
        id
        at
        name
        project
        profile
        gpus
        reasons {
          ...Reason
        }
      }
      pageInfo {
        hasNextPage
        endCursor
      }
    }
  }
`);

/** Absent for someone who has never been refused. */
export function Refusals() {
  const t = useTexts();
  const common = useCommon();
  const size = useSizeWording();
  const word = useReasonWording();
  const paging = usePaging("refusals", null, 10);
  const query = useLiveQuery(MyRefusals, paging.variables, ["AUDIT"]);
  if (!query.problem && !query.data?.myRefusals.nodes.length) return null;

  return (
    <Panel title={t("refusals")} description={t("refusalsBody")} flush>
      <Loaded query={query}>
        {({ myRefusals: { nodes, pageInfo } }) => (
          <div>
            <DataTable
              label={t("refusals")}
              rows={nodes}
              rowKey={(refusal) => refusal.id}
              columns={[
                {
                  header: common("job"),
                  cell: ({ name, project, gpus, profile }) => (
                    <>
                      <Text inherit fw={560}>
                        {name}
                      </Text>
                      <Text size="xs" c="dimmed">
                        {project} · {size(gpus, profile)}
                      </Text>
                    </>
                  ),
                },
                {
                  header: t("why"),
                  cell: ({ reasons }) => reasons.map((reason, index) => <div key={index}>{word(reason).sentence}</div>),
                },
                { header: t("when"), align: "right", from: "sm", cell: ({ at }) => <Time at={at} /> },
              ]}
            />
            <Pager paging={paging} pageInfo={pageInfo} />
          </div>
        )}
      </Loaded>
    </Panel>
  );
}
