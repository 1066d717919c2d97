import { Textarea, TextInput } from "@mantine/core";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { ListedTeamFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { changedFields } from "@/ui/changedFields";
import { FormDialog, useForm } from "@/ui/Form";
import { linesOf, TeamSelect } from "@/ui/Inputs";
import { useTexts } from "./texts";

const CreateTeam = graphql(`
  mutation CreateTeam($key: String!, $displayName: String, $parent: String) {
    createTeam(key: $key, displayName: $displayName, parent: $parent) {
      key
    }
  }
`);

export const UpdateTeam = graphql(`
  mutation UpdateTeam($team: String!, $input: TeamInput!) {
    updateTeam(team: $team, input: $input) {
      key
    }
  }
`);

export function NewTeamDialog({ onClose }: { onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const form = useForm({ key: "", displayName: "", parent: "" }, ({ key, displayName, parent }) =>
    request(CreateTeam, { key: key.trim(), displayName: displayName.trim() || null, parent: parent || null }).then(
      onClose,
    ),
  );
  return (
    <FormDialog title={t("newTeam")} form={form} submitLabel={t("create")} onClose={onClose}>
      <TextInput
        label={t("key")}
        description={t("keyHelp")}
        required
        autoComplete="off"
        data-autofocus
        {...form.field("key")}
      />
      <TextInput label={t("displayName")} placeholder={form.values.key} {...form.field("displayName")} />
      <TeamSelect
        label={t("parent")}
        description={t("parentHelp")}
        nothing={common("none")}
        {...form.field("parent")}
      />
    </FormDialog>
  );
}

export function EditTeamDialog({ team, onClose }: { team: ListedTeamFragment; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const initial = {
    displayName: team.displayName,
    parent: team.path.at(-2) ?? "",
    costCentre: team.costCentre ?? "",
    ssoGroups: team.ssoGroups?.join("\n") ?? "",
  };
  const inputOf = (values: typeof initial) => ({
    displayName: values.displayName.trim() || null,
    parent: values.parent || null,
    costCentre: values.costCentre.trim() || null,
    ssoGroups: linesOf(values.ssoGroups),
  });
  const form = useForm(initial, (values) =>
    request(UpdateTeam, { team: team.key, input: changedFields(inputOf(initial), inputOf(values)) }).then(onClose),
  );
  return (
    <FormDialog
      title={t("editTitle", { name: team.displayName })}
      form={form}
      submitLabel={common("save")}
      onClose={onClose}
    >
      <TextInput label={t("displayName")} placeholder={team.key} data-autofocus {...form.field("displayName")} />
      <TeamSelect
        label={t("parent")}
        description={t("parentHelp")}
        nothing={common("none")}
        except={team.key}
        {...form.field("parent")}
      />
      <TextInput label={t("costCentre")} {...form.field("costCentre")} />
      <Textarea label={t("ssoGroups")} description={t("ssoGroupsHelp")} rows={2} {...form.field("ssoGroups")} />
    </FormDialog>
  );
}
