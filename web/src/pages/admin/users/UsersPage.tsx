import { Box, Button, Group, Text } from "@mantine/core";
import { IconPlus, IconUserSearch } from "@tabler/icons-react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { ListedUserFragment as User } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useLimitWording } from "@/quota/limits";
import { RaiseNotes } from "@/quota/RaiseNote";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Pill } from "@/ui/Pill";
import { RowMenu } from "@/ui/RowMenu";
import { SearchInput } from "@/ui/SearchInput";
import { TeamLabel } from "@/ui/TeamLabel";
import { useUrlState } from "@/ui/urlState";
import { useDialog } from "@/ui/useDialog";
import { useTexts } from "./texts";
import { UserDialog } from "./UserDialog";
import { useUserItems } from "./useUserItems";

graphql(`
  fragment ListedUser on User {
    username
    displayName
    role
    enabled
    imported
    sso
    unixUser
    rayAccess
    mailAddress
    quota {
      ...QuotaLimits
    }
    raises {
      ...RaisedLimit
    }
    memberships {
      team {
        key
      }
    }
  }
`);

const ListUsers = graphql(`
  query ListUsers($search: String, $first: Int!, $after: String) {
    revision
    users(search: $search, first: $first, after: $after) {
      totalCount
      pageInfo {
        hasNextPage
        endCursor
      }
      nodes {
        ...ListedUser
      }
    }
  }
`);

export default function UsersPage() {
  const t = useTexts();
  const common = useCommon();
  const { enforce } = useSession().settings;
  const { brief } = useLimitWording();
  const { dialog, open } = useDialog();
  const itemsFor = useUserItems(open);
  const [{ search }, setUrl] = useUrlState({ search: "" });
  const paging = usePaging("users", search);
  const query = useLiveQuery(ListUsers, { search: search.trim() || null, ...paging.variables }, ["CONFIG"]);

  const name = ({ username, displayName, enabled, imported }: User) => (
    <Group gap="2px 10px">
      <Noted note={displayName && username}>
        <Text span inherit fw={560}>
          {displayName ?? username}
        </Text>
      </Noted>
      {!enabled && <Pill>{t(imported ? "imported" : "disabled")}</Pill>}
    </Group>
  );
  const teams = ({ memberships }: User) => (
    <Group gap="2px 12px">
      {memberships.map(({ team }) => (
        <TeamLabel key={team.key} team={team.key} />
      ))}
      {memberships.length === 0 && <Dim>–</Dim>}
    </Group>
  );
  const quota = ({ role, quota: its, raises, enabled }: User) =>
    role === "ADMIN" ? (
      <Dim>{t("exempt")}</Dim>
    ) : role === "AUDITOR" ? (
      <Dim>{t("submitsNothing")}</Dim>
    ) : its ? (
      <>
        {brief(its)}
        <RaiseNotes raises={raises ?? []} />
      </>
    ) : enabled ? (
      <Pill tone={enforce ? "warn" : "neutral"}>{t(enforce ? "noQuota" : "noQuotaSoft")}</Pill>
    ) : (
      <Dim>–</Dim>
    );
  const add = (
    <Button leftSection={<IconPlus size={16} />} onClick={() => open((close) => <UserDialog onClose={close} />)}>
      {t("add")}
    </Button>
  );

  return (
    <Page title={t("title")} description={t("description")} actions={add}>
      <Group maw={360}>
        <SearchInput
          label={t("search")}
          value={search}
          onChange={(value) => setUrl({ search: value }, { isTyped: true })}
        />
      </Group>
      <Panel flush>
        <Loaded query={query}>
          {({ users }) => (
            <div>
              <DataTable
                label={t("title")}
                rows={users.nodes}
                rowKey={({ username }) => username}
                empty={<Empty icon={IconUserSearch} title={t("noMatch")} />}
                columns={[
                  {
                    header: common("user"),
                    cell: (user) => (
                      <>
                        {name(user)}
                        <Box hiddenFrom="sm">
                          <RaiseNotes raises={user.raises ?? []} />
                        </Box>
                      </>
                    ),
                  },
                  {
                    header: t("role"),
                    cell: ({ role }) => (
                      <Pill tone={role === "ADMIN" ? "special" : role === "AUDITOR" ? "info" : "neutral"}>
                        {common(`role.${role}`)}
                      </Pill>
                    ),
                  },
                  { header: t("teams"), from: "md", cell: teams },
                  { header: t("quota"), from: "sm", cell: quota },
                  { align: "right", cell: (user) => <RowMenu subject={user.username} items={itemsFor(user)} /> },
                ]}
              />
              <Pager paging={paging} {...users} />
            </div>
          )}
        </Loaded>
      </Panel>
      {dialog}
    </Page>
  );
}
