import { NativeSelect, SimpleGrid, Text, TextInput } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { toDecimal } from "@/format/money";
import { DATE_RANGE, wallTime } from "@/format/zone";
import { graphql } from "@/gql";
import type { ListedGrantFragment as Grant } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { changedFields } from "@/ui/changedFields";
import { ConfirmDialog, FormDialog, useForm, type FormState } from "@/ui/Form";
import { MoneyInput, useMoneyReader } from "@/ui/Inputs";
import { useNow } from "@/ui/Time";
import { useGrantTexts } from "./grantTexts";

const CreateGrant = graphql(`
  mutation CreateGrant($input: GrantInput!) {
    createGrant(input: $input) {
      name
    }
  }
`);

const UpdateGrant = graphql(`
  mutation UpdateGrant($name: String!, $input: GrantChanges!) {
    updateGrant(name: $name, input: $input) {
      name
    }
  }
`);

const DeleteGrant = graphql(`
  mutation DeleteGrant($name: String!) {
    deleteGrant(name: $name)
  }
`);

/** The days are named as the server's complaints name them. */
interface Terms {
  amount: string;
  from: string;
  to: string;
}

function useTermsReader() {
  const readMoney = useMoneyReader();
  return ({ amount, from, to }: Terms) => ({ amount: readMoney(amount, "amount"), firstDay: from, lastDay: to });
}

interface NewGrantProps {
  /** With it, the grant is for the team unless one of `projects` is chosen. Without it, for the first of them. */
  team?: string;
  projects: string[];
  onClose: () => void;
}

export function NewGrantDialog({ team, projects, onClose }: NewGrantProps) {
  const t = useGrantTexts();
  const common = useCommon();
  const read = useTermsReader();
  const { settings, teamName } = useSession();
  const today = wallTime(useNow(60_000), settings.timezone).slice(0, 10);
  const initial = { name: "", project: team ? "" : projects[0]!, amount: "", from: today, to: "" };
  const form = useForm(initial, ({ name, project, ...terms }) => {
    const holder = project ? { project } : { team };
    return request(CreateGrant, { input: { name: name.trim(), ...holder, ...read(terms) } }).then(onClose);
  });
  const title = t("addFor", { name: team ? teamName(team) : projects[0] });
  return (
    <FormDialog title={title} form={form} submitLabel={t("create")} onClose={onClose}>
      <TextInput label={common("name")} description={t("nameHelp")} required data-autofocus {...form.field("name")} />
      {team && (
        <NativeSelect
          label={t("holder")}
          data={[
            { value: "", label: t("teamAndBelow") },
            ...projects.map((name) => ({ value: name, label: t("ofProject", { name }) })),
          ]}
          {...form.field("project")}
        />
      )}
      <TermsFields form={form} />
    </FormDialog>
  );
}

export function EditGrantDialog({ grant, onClose }: { grant: Grant; onClose: () => void }) {
  const t = useGrantTexts();
  const common = useCommon();
  const read = useTermsReader();
  const { name } = grant;
  const initial: Terms = { amount: toDecimal(grant.amount), from: grant.firstDay, to: grant.lastDay };
  const form = useForm(initial, (terms) =>
    request(UpdateGrant, { name, input: changedFields(read(initial), read(terms)) }).then(onClose),
  );
  return (
    <FormDialog title={t("editTitle", { name })} form={form} submitLabel={common("save")} onClose={onClose}>
      <TermsFields form={form} />
    </FormDialog>
  );
}

export function DeleteGrantDialog({ name, onClose }: { name: string; onClose: () => void }) {
  const t = useGrantTexts();
  return (
    <ConfirmDialog
      danger
      title={t("deleteTitle", { name })}
      confirmLabel={t("delete")}
      onConfirm={() => request(DeleteGrant, { name })}
      onClose={onClose}
    >
      <Text size="sm">{t("deleteBody")}</Text>
    </ConfirmDialog>
  );
}

function TermsFields({ form }: { form: Pick<FormState<Terms>, "field"> }) {
  const t = useGrantTexts();
  const { timezone } = useSession().settings;
  return (
    <>
      <MoneyInput label={t("amount")} required data-autofocus {...form.field("amount")} />
      <div>
        <SimpleGrid cols={{ base: 1, xs: 2 }} verticalSpacing="sm">
          <TextInput type="date" label={t("firstDay")} required {...DATE_RANGE} {...form.field("from")} />
          <TextInput type="date" label={t("lastDay")} required {...DATE_RANGE} {...form.field("to")} />
        </SimpleGrid>
        <Text size="xs" c="dimmed" mt={6}>
          {t("daysHelp", { zone: timezone })}
        </Text>
      </div>
    </>
  );
}
