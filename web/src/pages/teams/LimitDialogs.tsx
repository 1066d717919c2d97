import { Checkbox, Textarea, type TextareaProps } from "@mantine/core";
import { request } from "@/api/client";
import { Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { parseMoney, toDecimal } from "@/format/money";
import { instantOf } from "@/format/zone";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { QueuePreview } from "@/previews/QueuePreview";
import { NO_END, useQuotaChange } from "@/quota/change";
import { draftOf, type Quota } from "@/quota/draft";
import { EndFields, UntilInput } from "@/quota/EndFields";
import { QuotaFields } from "@/quota/QuotaFields";
import { RaiseNote } from "@/quota/RaiseNote";
import { useRaiseWording, type Raise } from "@/quota/raises";
import { useRaiseTexts } from "@/quota/raiseTexts";
import { FormDialog, useForm, type FormState } from "@/ui/Form";
import { MoneyInput, useMoneyReader } from "@/ui/Inputs";
import { useToast } from "@/ui/toast";
import { useTexts } from "./texts";

const SetTeamBudget = graphql(`
  mutation SetTeamBudget($team: String!, $budget: Micros, $until: DateTime) {
    setTeamBudget(team: $team, budget: $budget, until: $until) {
      key
    }
  }
`);

const AskTeamBudget = graphql(`
  mutation AskTeamBudget($team: String!, $budget: Micros, $reason: String!, $until: DateTime) {
    requestBudget(team: $team, budget: $budget, reason: $reason, until: $until) {
      id
    }
  }
`);

const AskTeamQuota = graphql(`
  mutation AskTeamQuota($team: String!, $quota: QuotaInput!, $reason: String!, $until: DateTime) {
    requestQuota(team: $team, quota: $quota, reason: $reason, until: $until) {
      id
    }
  }
`);

interface BudgetProps {
  team: string;
  /** As it is now, so the raised one during a raise. */
  budget?: string | null;
  raise?: { usual: string; until: string } | null;
  onClose: () => void;
}

const budgetDraft = (budget: BudgetProps["budget"]) => ({
  budget: budget == null ? "" : String(toDecimal(budget)),
  until: "",
  keep: false,
});
type BudgetDraft = ReturnType<typeof budgetDraft>;

/** Gives null for a form that changes nothing: sending a raised budget back as it is would make it permanent. */
function useBudgetChange(present: BudgetProps["budget"]) {
  const readMoney = useMoneyReader();
  const { timezone } = useSession().settings;
  return ({ budget: text, until, keep }: BudgetDraft) => {
    const budget = text.trim() ? readMoney(text, "budget") : null;
    if (until) return { budget, until: instantOf(until, timezone) };
    return keep || budget !== (present ?? null) ? { budget } : null;
  };
}

type BudgetForm = Pick<FormState<BudgetDraft>, "values" | "field" | "toggle">;

function BudgetFields({ form, budget, raise }: Pick<BudgetProps, "budget" | "raise"> & { form: BudgetForm }) {
  const t = useTexts();
  const raiseTexts = useRaiseTexts();
  const { ofBudget } = useRaiseWording();
  const isUntouched = !form.values.until && parseMoney(form.values.budget) === (budget ?? null);
  return (
    <>
      <div>
        <MoneyInput
          label={t("budget")}
          description={t("budgetHelp")}
          placeholder={t("noBudget")}
          data-autofocus
          {...form.field("budget")}
        />
        {raise && <RaiseNote>{ofBudget(budget, raise)}</RaiseNote>}
      </div>
      {(budget != null || raise) && <UntilInput {...form.field("until")} />}
      {raise && isUntouched && <Checkbox label={raiseTexts("keepBudget")} {...form.toggle("keep")} />}
    </>
  );
}

export function SetBudgetDialog({ team, budget, raise, onClose }: BudgetProps) {
  const t = useTexts();
  const common = useCommon();
  const { teamName } = useSession();
  const changeIn = useBudgetChange(budget);
  const form = useForm(budgetDraft(budget), async (values) => {
    const change = changeIn(values);
    if (change) await request(SetTeamBudget, { team, ...change });
    onClose();
  });
  const typed = parseMoney(form.values.budget);
  return (
    <FormDialog
      title={t("budgetOf", { name: teamName(team) })}
      form={form}
      submitLabel={common("save")}
      onClose={onClose}
    >
      <BudgetFields form={form} budget={budget} raise={raise} />
      {(typed || !form.values.budget.trim()) && <QueuePreview change={{ teamBudget: { team, budget: typed } }} />}
    </FormDialog>
  );
}

export function AskBudgetDialog({ team, budget, raise, onClose }: BudgetProps) {
  const t = useTexts();
  const toast = useToast();
  const changeIn = useBudgetChange(budget);
  const form = useForm({ ...budgetDraft(budget), reason: "" }, async (values) => {
    const change = changeIn(values);
    if (!change) throw new Problem(t("sameBudget"));
    await request(AskTeamBudget, { team, ...change, reason: values.reason });
    toast({ message: t("sent") });
    onClose();
  });
  return (
    <FormDialog title={t("askBudget")} form={form} submitLabel={t("send")} onClose={onClose}>
      <BudgetFields form={form} budget={budget} raise={raise} />
      <ReasonInput {...form.field("reason")} />
    </FormDialog>
  );
}

interface TeamQuotaProps {
  team: string;
  quota: Quota;
  raises: readonly Raise[];
  onClose: () => void;
}

export function AskTeamQuotaDialog({ team, quota, raises, onClose }: TeamQuotaProps) {
  const t = useTexts();
  const toast = useToast();
  const changeIn = useQuotaChange(quota, raises);
  const form = useForm({ ...draftOf(quota), ...NO_END, reason: "" }, async (values) => {
    await request(AskTeamQuota, { team, ...changeIn(values), reason: values.reason });
    toast({ message: t("sent") });
    onClose();
  });
  return (
    <FormDialog title={t("askQuota")} size="lg" form={form} submitLabel={t("send")} onClose={onClose}>
      <QuotaFields form={form} isTeam />
      {quota && <EndFields form={form} raises={raises} />}
      <ReasonInput {...form.field("reason")} />
    </FormDialog>
  );
}

function ReasonInput(props: TextareaProps) {
  const t = useTexts();
  return <Textarea label={t("reason")} description={t("reasonHelp")} rows={3} required {...props} />;
}
