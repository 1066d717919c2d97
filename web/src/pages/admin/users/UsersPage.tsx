import { Box, Button, Group, Text } from "@mantine/core";
import { IconPlus, IconUserSearch } from "@tabler/icons-react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { ListedUserFragment as User } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Tokens } from "@/pages/account/Tokens";
import { EndRaisesDialog } from "@/quota/EndRaisesDialog";
import { useLimitWording } from "@/quota/limits";
import { RaiseNotes } from "@/quota/RaiseNote";
import { useRaiseTexts } from "@/quota/raiseTexts";
import { SetQuotaDialog } from "@/quota/SetQuotaDialog";
import { Dim, Noted } from "@/ui/Cells";
import { Copyable } from "@/ui/Copyable";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { ConfirmDialog, Dialog } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { Pill } from "@/ui/Pill";
import { RowMenu } from "@/ui/RowMenu";
import { SearchInput } from "@/ui/SearchInput";
import { TeamLabel } from "@/ui/TeamLabel";
import { useAction, useToast } from "@/ui/toast";
import { useUrlState } from "@/ui/urlState";
import { useDialog, type OpenDialog } from "@/ui/useDialog";
import { DisableDialog } from "./DisableDialog";
import { useTexts } from "./texts";
import { UpdateUser, UserDialog } from "./UserDialog";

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

const SendTestMail = graphql(`
  mutation SendTestMail($username: String!) {
    sendTestMail(username: $username)
  }
`);

const MakeSignInLink = graphql(`
  mutation MakeSignInLink($username: String!) {
    createSignInLink(username: $username)
  }
`);

const UnlinkIdentity = graphql(`
  mutation UnlinkIdentity($username: String!) {
    unlinkIdentity(username: $username)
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

function useUserItems(open: OpenDialog) {
  const t = useTexts();
  const common = useCommon();
  const raiseTexts = useRaiseTexts();
  const toast = useToast();
  const { act } = useAction();
  const { me } = useSession();

  return (user: User) => {
    const { username } = user;
    const named = { name: username };
    const enable = () => request(UpdateUser, { username, input: { enabled: true } });
    const disable = () =>
      open((close) => <DisableDialog username={username} isDisabled={!user.enabled} onClose={close} />);
    const confirmUnlink = () =>
      open((close) => (
        <ConfirmDialog
          danger
          title={t("unlinkTitle", named)}
          confirmLabel={t("unlink")}
          onConfirm={unlink}
          onClose={close}
        >
          <Text size="sm">{t("unlinkBody")}</Text>
        </ConfirmDialog>
      ));
    async function makeLink() {
      const { createSignInLink } = await request(MakeSignInLink, { username });
      open((close) => (
        <Dialog title={t("linkTitle", named)} size="lg" onClose={close}>
          <Text size="sm" mb="sm">
            {t("linkBody", named)}
          </Text>
          <Copyable text={createSignInLink} />
        </Dialog>
      ));
    }
    async function unlink() {
      const { unlinkIdentity } = await request(UnlinkIdentity, { username });
      toast({ message: t(unlinkIdentity ? "unlinked" : "wasNotLinked", named) });
    }
    return [
      { label: common("edit"), onClick: () => open((close) => <UserDialog user={user} onClose={close} />) },
      user.role === "OPERATOR" && {
        label: t("editQuota"),
        onClick: () =>
          open((close) => (
            <SetQuotaDialog username={username} quota={user.quota} raises={user.raises ?? []} onClose={close} />
          )),
      },
      Boolean(user.raises?.length) && {
        label: raiseTexts("end"),
        onClick: () => open((close) => <EndRaisesDialog holder={user} onClose={close} />),
      },
      user.enabled && { label: t("link"), onClick: () => act(makeLink) },
      user.enabled && {
        label: t("tokens"),
        onClick: () =>
          open((close) => (
            <Dialog title={t("tokensTitle", named)} size="xl" onClose={close}>
              <Tokens username={username} />
            </Dialog>
          )),
      },
      user.enabled &&
        user.mailAddress != null && {
          label: t("testMail"),
          onClick: () => act(() => request(SendTestMail, { username }).then(() => t("mailTested"))),
        },
      !user.imported && { label: t("unlink"), onClick: confirmUnlink },
      user.enabled
        ? username !== me.username && { label: t("disable"), danger: true, onClick: disable }
        : { label: t("enable"), onClick: () => act(enable) },
      !user.enabled && !user.imported && { label: t("cancelJobs"), danger: true, onClick: disable },
    ];
  };
}
