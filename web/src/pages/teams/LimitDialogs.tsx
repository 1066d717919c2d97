import { Textarea, type TextareaProps } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { parseMoney, toDecimal } from "@/format/money";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { QueuePreview } from "@/previews/QueuePreview";
import { draftOf, quotaChanges, type Quota } from "@/quota/draft";
import { QuotaFields } from "@/quota/QuotaFields";
import { FormDialog, useForm } from "@/ui/Form";
import { MoneyInput, useMoneyReader } from "@/ui/Inputs";
import { useToast } from "@/ui/toast";
import { useTexts } from "./texts";

const SetTeamBudget = graphql(`
  mutation SetTeamBudget($team: String!, $budget: Micros) {
    setTeamBudget(team: $team, budget: $budget) {
      key
    }
  }
`);

const AskTeamBudget = graphql(`
  mutation AskTeamBudget($team: String!, $budget: Micros, $reason: String!) {
    requestBudget(team: $team, budget: $budget, reason: $reason) {
      id
    }
  }
`);

const AskTeamQuota = graphql(`
  mutation AskTeamQuota($team: String!, $quota: QuotaInput!, $reason: String!) {
    requestQuota(team: $team, quota: $quota, reason: $reason) {
      id
    }
  }
`);

interface BudgetProps {
  team: string;
  budget?: string | null;
  onClose: () => void;
}

function useBudgetField(budget: BudgetProps["budget"]) {
  const t = useTexts();
  const readMoney = useMoneyReader();
  return {
    initial: budget == null ? "" : String(toDecimal(budget)),
    read: (text: string) => (text.trim() ? readMoney(text, "budget") : null),
    props: { label: t("budget"), description: t("budgetHelp"), placeholder: t("noBudget"), "data-autofocus": true },
  };
}

export function SetBudgetDialog({ team, budget, onClose }: BudgetProps) {
  const t = useTexts();
  const common = useCommon();
  const { teamName } = useSession();
  const field = useBudgetField(budget);
  const form = useForm({ budget: field.initial }, (values) =>
    request(SetTeamBudget, { team, budget: field.read(values.budget) }).then(onClose),
  );
  const typed = parseMoney(form.values.budget);
  return (
    <FormDialog
      title={t("budgetOf", { name: teamName(team) })}
      form={form}
      submitLabel={common("save")}
      onClose={onClose}
    >
      <MoneyInput {...field.props} {...form.field("budget")} />
      {(typed || !form.values.budget.trim()) && <QueuePreview change={{ teamBudget: { team, budget: typed } }} />}
    </FormDialog>
  );
}

export function AskBudgetDialog({ team, budget, onClose }: BudgetProps) {
  const t = useTexts();
  const toast = useToast();
  const field = useBudgetField(budget);
  const form = useForm({ budget: field.initial, reason: "" }, async (values) => {
    await request(AskTeamBudget, { team, budget: field.read(values.budget), reason: values.reason });
    toast({ message: t("sent") });
    onClose();
  });
  return (
    <FormDialog title={t("askBudget")} form={form} submitLabel={t("send")} onClose={onClose}>
      <MoneyInput {...field.props} {...form.field("budget")} />
      <ReasonInput {...form.field("reason")} />
    </FormDialog>
  );
}

export function AskTeamQuotaDialog({ team, quota, onClose }: { team: string; quota: Quota; onClose: () => void }) {
  const t = useTexts();
  const toast = useToast();
  const form = useForm({ ...draftOf(quota), reason: "" }, async (values) => {
    await request(AskTeamQuota, { team, quota: quotaChanges(quota, values), reason: values.reason });
    toast({ message: t("sent") });
    onClose();
  });
  return (
    <FormDialog title={t("askQuota")} size="lg" form={form} submitLabel={t("send")} onClose={onClose}>
      <QuotaFields form={form} isTeam />
      <ReasonInput {...form.field("reason")} />
    </FormDialog>
  );
}

function ReasonInput(props: TextareaProps) {
  const t = useTexts();
  return <Textarea label={t("reason")} description={t("reasonHelp")} rows={3} required {...props} />;
}
