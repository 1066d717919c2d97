import { Autocomplete, Button, Group, NativeSelect, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { IconUsers } from "@tabler/icons-react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { TeamDetailFragment, TeamRole } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Callout } from "@/ui/Callout";
import { Dim, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { ConfirmDialog, FormDialog, useForm } from "@/ui/Form";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { RowMenu } from "@/ui/RowMenu";
import { useAction } from "@/ui/toast";
import { useDialog } from "@/ui/useDialog";
import { CapDialog } from "./CapDialog";
import { useTexts } from "./texts";

const SetMember = graphql(`
  mutation SetMember($team: String!, $username: String!, $role: TeamRole!) {
    setMember(team: $team, username: $username, role: $role) {
      key
    }
  }
`);

const AddMember = graphql(`
  mutation AddMember($team: String!, $username: String!, $role: TeamRole!) {
    addMember(team: $team, username: $username, role: $role) {
      key
    }
  }
`);

const RemoveMember = graphql(`
  mutation RemoveMember($team: String!, $username: String!) {
    removeMember(team: $team, username: $username) {
      key
    }
  }
`);

const Candidates = graphql(`
  query Candidates($search: String) {
    users(search: $search, first: 50) {
      nodes {
        username
        displayName
        enabled
      }
    }
  }
`);

const ROLES = ["OWNER", "MEMBER", "VIEWER"] as const;

export function Members({ team: { key: team, members, canManage } }: { team: TeamDetailFragment }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { me, isAdmin } = useSession();
  const { dialog, open } = useDialog();
  const { act } = useAction();

  const owners = members.filter(({ role, enabled }) => role === "OWNER" && enabled);
  const ifLastOwner = (name: string) =>
    owners.length === 1 && owners[0]!.username === name && <Callout tone="warn">{t("lastOwner", { name })}</Callout>;

  function setRole(username: string, role: TeamRole) {
    const save = () => request(SetMember, { team, username, role });
    const stepsDown = !isAdmin && username === me.username;
    if (!stepsDown && !ifLastOwner(username)) return void act(save);
    open((close) => (
      <ConfirmDialog
        title={t(stepsDown ? "stepDown" : "demote")}
        confirmLabel={t("makeRole", { role: t(`role.${role}`) })}
        onConfirm={save}
        onClose={close}
      >
        {stepsDown && <Text size="sm">{t("stepDownBody")}</Text>}
        {ifLastOwner(username)}
      </ConfirmDialog>
    ));
  }
  const remove = (username: string) =>
    open((close) => (
      <ConfirmDialog
        danger
        title={t("removeTitle", { name: username })}
        confirmLabel={t("remove")}
        onConfirm={() => request(RemoveMember, { team, username })}
        onClose={close}
      >
        <Text size="sm">{t("removeBody")}</Text>
        {ifLastOwner(username)}
      </ConfirmDialog>
    ));
  const itemsFor = (member: (typeof members)[number]) => [
    // A viewer submits nothing, but may have a cap from before.
    (member.role !== "VIEWER" || member.maxGpus != null) && {
      label: t(member.maxGpus == null ? "setCap" : "editCap"),
      onClick: () => open((close) => <CapDialog team={team} member={member} onClose={close} />),
    },
    ...ROLES.filter((role) => role !== member.role).map((role) => ({
      label: t("makeRole", { role: t(`role.${role}`) }),
      onClick: () => setRole(member.username, role),
    })),
    { label: t("remove"), danger: true, onClick: () => remove(member.username) },
  ];
  const add = canManage && (
    <Button
      size="xs"
      variant="default"
      onClick={() =>
        open((close) => (
          <AddMemberDialog team={team} present={members.map(({ username }) => username)} onClose={close} />
        ))
      }
    >
      {t("addMember")}
    </Button>
  );

  return (
    <Panel title={t("members")} actions={add} flush>
      <DataTable
        label={t("members")}
        rows={members.toSorted((a, b) => ROLES.indexOf(a.role) - ROLES.indexOf(b.role))}
        rowKey={({ username }) => username}
        empty={<Empty icon={IconUsers} title={t("noMembers")} />}
        columns={[
          {
            header: common("user"),
            cell: ({ username, displayName, enabled }) => (
              <Group gap="2px 8px">
                {displayName ?? username}
                {displayName && <Dim>{username}</Dim>}
                {!enabled && <Pill>{t("disabled")}</Pill>}
              </Group>
            ),
          },
          {
            header: t("role"),
            cell: ({ role }) => <Pill tone={role === "OWNER" ? "info" : "neutral"}>{t(`role.${role}`)}</Pill>,
          },
          {
            header: t("inUse"),
            align: "right",
            cell: ({ gpusInUse, maxGpus }) => (
              <Noted note={maxGpus != null && t("capped", { count: maxGpus })}>{format.number(gpusInUse)}</Noted>
            ),
          },
          canManage && {
            align: "right",
            cell: (member) => <RowMenu subject={member.username} items={itemsFor(member)} />,
          },
        ]}
      />
      {dialog}
    </Panel>
  );
}

function AddMemberDialog({ team, present, onClose }: { team: string; present: string[]; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const form = useForm({ username: "", role: "MEMBER" as TeamRole }, ({ username, role }) =>
    request(AddMember, { team, username: username.trim(), role }).then(onClose),
  );
  const [search] = useDebouncedValue(form.values.username.trim(), 200);
  const found = useLiveQuery(Candidates, { search: search || null }, []).data?.users.nodes ?? [];
  const names = new Map(
    found
      .filter(({ username, enabled }) => enabled && !present.includes(username))
      .map((user) => [user.username, user.displayName]),
  );
  return (
    <FormDialog title={t("addMember")} form={form} submitLabel={t("addMember")} onClose={onClose}>
      <Autocomplete
        label={common("user")}
        required
        data-autofocus
        openOnFocus={false}
        data={[...names.keys()]}
        filter={({ options }) => options.slice(0, 6)}
        renderOption={({ option }) => (
          <span>
            {option.value} <Dim>{names.get(option.value)}</Dim>
          </span>
        )}
        {...form.field("username")}
      />
      <NativeSelect
        label={t("role")}
        description={t("roleHelp")}
        data={ROLES.map((value) => ({ value, label: t(`role.${value}`) }))}
        {...form.field("role")}
      />
    </FormDialog>
  );
}
