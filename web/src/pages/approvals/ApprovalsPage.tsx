import { SegmentedControl } from "@mantine/core";
import { IconChecks } from "@tabler/icons-react";
import { useState } from "react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { useUrlState } from "@/ui/urlState";
import { Request } from "./Request";
import { useTexts } from "./texts";

const Inbox = graphql(`
  query Inbox($first: Int!, $after: String, $filter: ApprovalFilter) {
    approvals(first: $first, after: $after, filter: $filter) {
      totalCount
      pageInfo {
        hasNextPage
        endCursor
      }
      nodes {
        ...InboxRequest
      }
    }
  }
`);

const OwnRoles = graphql(`
  query OwnRoles {
    me {
      memberships {
        role
      }
    }
  }
`);

export default function ApprovalsPage() {
  const t = useTexts();
  const { isAdmin, isAuditor } = useSession();
  const roles = useLiveQuery(OwnRoles, {}, ["CONFIG"]);
  const decides = isAdmin || (!isAuditor && roles.data?.me.memberships.some(({ role }) => role === "OWNER"));
  const views = ["decide", "mine", "all"] as const;
  const [url, setUrl] = useUrlState({ show: "decide" });
  const show = decides ? (views.find((view) => view === url.show) ?? "decide") : isAuditor ? "all" : "mine";
  const choice = decides && (
    <SegmentedControl
      value={show}
      onChange={(value) => setUrl({ show: value })}
      data={views.map((value) => ({ value, label: t(`show.${value}`) }))}
    />
  );
  return (
    <Page title={t("title")} description={t("description")} actions={choice}>
      <Loaded query={roles}>{() => <Requests key={show} show={show} />}</Loaded>
    </Page>
  );
}

function Requests({ show }: { show: "decide" | "mine" | "all" }) {
  const t = useTexts();
  const { isAuditor } = useSession();
  const paging = usePaging("approvals", show, 20);
  const filter = { toDecide: show === "decide", mine: show === "mine" };
  const query = useLiveQuery(Inbox, { ...paging.variables, filter }, ["APPROVALS", "CONFIG"]);
  // Newest first, but those that arrive go to the end, so that they move nothing that is being read.
  const [newest, setNewest] = useState<number>();
  if (query.data && newest === undefined) setNewest(Number(query.data.approvals.nodes[0]?.id ?? 0));
  const rank = ({ id }: { id: string }) => (Number(id) > newest! ? Number(id) : -Number(id));
  return (
    <Loaded query={query}>
      {({ approvals }) => (
        <>
          {approvals.nodes.length === 0 && (
            <Panel>
              <Empty icon={IconChecks} tone={show === "decide" ? "good" : "neutral"} title={t(`empty.${show}`)}>
                {!isAuditor && t(`emptyBody.${show}`)}
              </Empty>
            </Panel>
          )}
          {approvals.nodes
            .toSorted((a, b) => rank(a) - rank(b))
            .map((approval) => (
              <Request key={approval.id} approval={approval} />
            ))}
          <Pager paging={paging} {...approvals} />
        </>
      )}
    </Loaded>
  );
}
