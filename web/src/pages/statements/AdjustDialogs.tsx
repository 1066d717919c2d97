import { SegmentedControl, Text, TextInput } from "@mantine/core";
import { randomId } from "@mantine/hooks";
import { useState } from "react";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { FormDialog, useForm } from "@/ui/Form";
import { MoneyInput, TeamSelect, useMoneyReader } from "@/ui/Inputs";
import { useBooksTexts } from "./booksTexts";

const AddAdjustment = graphql(`
  mutation AddAdjustment($team: String, $jobId: ID, $amount: SignedMicros!, $reason: String!, $key: String!) {
    made: addAdjustment(team: $team, jobId: $jobId, amount: $amount, reason: $reason, idempotencyKey: $key) {
      period
    }
  }
`);

const ReverseAdjustment = graphql(`
  mutation ReverseAdjustment($id: ID!, $reason: String!) {
    made: reverseAdjustment(id: $id, reason: $reason) {
      period
    }
  }
`);

const ReverseCredit = graphql(`
  mutation ReverseCredit($credit: Int!, $reason: String!) {
    made: reverseCredit(number: $credit, reason: $reason) {
      period
    }
  }
`);

export interface Handlers {
  onClose: () => void;
  /** Hears on which month's bill it went. */
  onMade?: (period: string) => unknown;
}

export function finish({ onClose, onMade }: Handlers) {
  return ({ made }: { made: { period: string } }) => {
    onClose();
    onMade?.(made.period);
  };
}

export function AdjustDialog(handlers: Handlers) {
  const t = useBooksTexts();
  const common = useCommon();
  const readMoney = useMoneyReader();
  // If an answer is lost and the form is sent again, there is still only one adjustment.
  const [key] = useState(() => randomId(`console-${Date.now()}-`));
  const form = useForm(
    { target: "team", team: "", jobId: "", sign: "-", amount: "", reason: "" },
    ({ target, team, jobId, sign, amount, reason }) =>
      request(AddAdjustment, {
        ...(target === "team" ? { team } : { jobId: jobId.trim().replace(/^#/, "") }),
        amount: (sign === "-" ? "-" : "") + readMoney(amount, "amount"),
        reason,
        key,
      }).then(finish(handlers)),
  );
  const choice = (name: "target" | "sign", data: { value: string; label: string }[]) => (
    <SegmentedControl
      aria-label={t(name)}
      data={data}
      value={form.values[name]}
      onChange={(value) => form.set({ [name]: value })}
    />
  );
  return (
    <FormDialog title={t("adjust")} form={form} submitLabel={t("makeAdjustment")} onClose={handlers.onClose}>
      {choice("target", [
        { value: "team", label: t("toTeam") },
        { value: "job", label: t("toJob") },
      ])}
      {form.values.target === "team" ? (
        <TeamSelect
          label={common("team")}
          nothing={t("chooseTeam")}
          withArchived
          required
          data-autofocus
          {...form.field("team")}
        />
      ) : (
        <TextInput label={t("jobNumber")} required autoComplete="off" {...form.field("jobId")} />
      )}
      {choice("sign", [
        { value: "-", label: t("takeOff") },
        { value: "+", label: t("addTo") },
      ])}
      <MoneyInput label={t("amount")} required {...form.field("amount")} />
      <TextInput label={t("reason")} description={t("reasonHelp")} required {...form.field("reason")} />
      <Text size="sm">{t("adjustBody")}</Text>
    </FormDialog>
  );
}

/** Of one adjustment or, with `credit`, of all that were made with it. */
export function ReverseDialog({ id, credit, ...handlers }: Handlers & { id: string; credit?: number }) {
  const t = useBooksTexts();
  const form = useForm({ reason: "" }, ({ reason }) =>
    (credit ? request(ReverseCredit, { credit, reason }) : request(ReverseAdjustment, { id, reason })).then(
      finish(handlers),
    ),
  );
  const title = credit ? t("reverseCredit", { credit }) : t("reverseTitle", { id });
  return (
    <FormDialog title={title} form={form} submitLabel={t("reverse")} onClose={handlers.onClose}>
      <Text size="sm">{t("reverseBody")}</Text>
      <TextInput label={t("reason")} description={t("reasonHelp")} required data-autofocus {...form.field("reason")} />
    </FormDialog>
  );
}
