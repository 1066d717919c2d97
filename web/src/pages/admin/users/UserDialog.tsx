import { Checkbox, NativeSelect, TextInput } from "@mantine/core";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { ListedUserFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { changedFields } from "@/ui/changedFields";
import { FormDialog, useForm } from "@/ui/Form";
import { useTexts } from "./texts";

const CreateUser = graphql(`
  mutation CreateUser($username: String!, $displayName: String, $role: Role!, $sso: Boolean!) {
    createUser(username: $username, displayName: $displayName, role: $role, sso: $sso) {
      username
    }
  }
`);

export const UpdateUser = graphql(`
  mutation UpdateUser($username: String!, $input: UserInput!) {
    updateUser(username: $username, input: $input) {
      username
    }
  }
`);

const SetMailAddress = graphql(`
  mutation SetMailAddress($username: String!, $address: String) {
    setMailAddress(username: $username, address: $address) {
      username
    }
  }
`);

/** Without `user`, it opens an account. */
export function UserDialog({ user, onClose }: { user?: ListedUserFragment; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const was = { displayName: user?.displayName ?? null, role: user?.role ?? "OPERATOR", sso: user?.sso ?? false };
  const hadAccount = { unixUser: user?.unixUser ?? null, rayAccess: user?.rayAccess ?? false };
  const hadAddress = user?.mailAddress ?? "";
  const form = useForm(
    {
      ...was,
      ...hadAccount,
      username: "",
      displayName: was.displayName ?? "",
      unixUser: hadAccount.unixUser ?? "",
      address: hadAddress,
    },
    async ({ username, unixUser, rayAccess, address, ...values }) => {
      const fields = { ...values, displayName: values.displayName.trim() || null };
      const input = changedFields(
        { ...was, ...hadAccount },
        { ...fields, unixUser: unixUser.trim() || null, rayAccess },
      );
      if (user && address.trim() !== hadAddress)
        await request(SetMailAddress, { username: user.username, address: address.trim() || null });
      if (user) await request(UpdateUser, { username: user.username, input });
      else await request(CreateUser, { username: username.trim(), ...fields });
      onClose();
    },
  );
  const roles = (["OPERATOR", "AUDITOR", "ADMIN"] as const).map((value) => ({ value, label: common(`role.${value}`) }));
  return (
    <FormDialog
      title={user ? t("editTitle", { name: user.username }) : t("add")}
      form={form}
      submitLabel={user ? common("save") : t("add")}
      onClose={onClose}
    >
      {!user && (
        <TextInput
          label={t("username")}
          description={t("usernameHelp")}
          required
          autoComplete="off"
          data-autofocus
          {...form.field("username")}
        />
      )}
      <TextInput label={t("displayName")} autoComplete="off" {...form.field("displayName")} />
      <NativeSelect label={t("role")} description={t("roleHelp")} data={roles} {...form.field("role")} />
      <Checkbox label={t("sso")} description={t("ssoHelp")} {...form.toggle("sso")} />
      {user && (
        <>
          <TextInput
            label={t("mailAddress")}
            description={t("mailAddressHelp")}
            autoComplete="off"
            {...form.field("address")}
          />
          <TextInput
            label={t("unixUser")}
            description={t("unixUserHelp")}
            autoComplete="off"
            {...form.field("unixUser")}
          />
          <Checkbox label={t("rayAccess")} description={t("rayAccessHelp")} {...form.toggle("rayAccess")} />
        </>
      )}
    </FormDialog>
  );
}
