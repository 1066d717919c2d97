import { SimpleGrid, TextInput } from "@mantine/core";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { Problem } from "@/api/problem";
import { graphql } from "@/gql";
import { Form, useForm } from "@/ui/Form";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { useToast } from "@/ui/toast";
import { useTexts } from "./texts";

const MyPassword = graphql(`
  query MyPassword {
    passwordStatus {
      isSet
      needsCurrent
    }
  }
`);

const SetPassword = graphql(`
  mutation SetPassword($password: String!, $currentPassword: String) {
    setPassword(password: $password, currentPassword: $currentPassword)
  }
`);

const BLANK = { currentPassword: "", password: "", again: "" };

export function Password() {
  const t = useTexts();
  const toast = useToast();
  const query = useLiveQuery(MyPassword, {}, ["TOKENS"]);
  const form = useForm(BLANK, async ({ currentPassword, password, again }, reset) => {
    if (password !== again) throw new Problem(t("differs"), { field: "again" });
    await request(SetPassword, { password, currentPassword: currentPassword || null });
    reset();
    toast({ message: t("passwordSaved") });
  });
  const secret = (autoComplete: string) => ({ type: "password", required: true, withAsterisk: false, autoComplete });
  const description = query.data && t(query.data.passwordStatus.isSet ? "passwordSet" : "passwordUnset");

  return (
    <Panel title={t("password")} description={description}>
      <Loaded query={query}>
        {({ passwordStatus }) => (
          <Form form={form} submitLabel={t("setPassword")}>
            {passwordStatus.needsCurrent && (
              <TextInput label={t("current")} {...secret("current-password")} {...form.field("currentPassword")} />
            )}
            <SimpleGrid cols={{ base: 1, sm: 2 }}>
              <TextInput
                label={t("next")}
                description={t("nextHelp")}
                {...secret("new-password")}
                {...form.field("password")}
              />
              <TextInput label={t("again")} {...secret("new-password")} {...form.field("again")} />
            </SimpleGrid>
          </Form>
        )}
      </Loaded>
    </Panel>
  );
}
