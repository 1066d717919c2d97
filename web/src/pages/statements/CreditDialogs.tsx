import { Box, NativeSelect, Text, TextInput, type TextInputProps } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { useState, type ChangeEvent, type ReactNode } from "react";
import { request } from "@/api/client";
import { useLiveQuery, type LiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { parsePrice } from "@/format/money";
import { instantOf, isInRange } from "@/format/zone";
import { graphql } from "@/gql";
import type { CreditPreviewFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { PreviewBox } from "@/previews/PreviewBox";
import { Callout } from "@/ui/Callout";
import { Dim, Noted } from "@/ui/Cells";
import { Facts } from "@/ui/Figures";
import { FormDialog, useForm } from "@/ui/Form";
import { MoneyInput, TimeInput } from "@/ui/Inputs";
import { useProblemText } from "@/ui/Loaded";
import { useNow } from "@/ui/Time";
import { finish, type Handlers } from "./AdjustDialogs";
import { useBooksTexts } from "./booksTexts";
import { CreditLosses, CreditPrice, PreviewLossCredit, PreviewPriceCredit } from "./creditOperations";

const PricesBilled = graphql(`
  query PricesBilled {
    rates {
      series
      pricePerHour
      effectiveFrom
    }
  }
`);

const ALL_HISTORY = "1970-01-01T00:00:00Z";

type Preview = LiveQuery<{ credit: CreditPreviewFragment }>;

export function PriceCreditDialog(handlers: Handlers) {
  const t = useBooksTexts();
  const format = useFormat();
  const instant = useInstant();
  const now = useNow(5_000);
  const rates = (useLiveQuery(PricesBilled, {}, []).data?.rates ?? []).filter(
    ({ effectiveFrom }) => Date.parse(effectiveFrom ?? ALL_HISTORY) <= now,
  );
  const { rested, isTyping, field } = useRestingFields({ wrong: "", price: "", from: "", to: "" });
  const wrong = rested.wrong === "" ? undefined : rates[Number(rested.wrong)];
  const cause = {
    series: wrong?.series ?? "",
    price: parsePrice(rested.price)!,
    from: instant(rested.from) ?? wrong?.effectiveFrom ?? ALL_HISTORY,
    to: instant(rested.to),
  };
  const preview: Preview = useLiveQuery(PreviewPriceCredit, cause, [], { skip: !wrong || !cause.price });
  const isBusy = preview.isStale || isTyping;
  const form = useForm({ reason: "" }, ({ reason }) =>
    request(CreditPrice, { ...cause, ...agreed(preview), reason })
      .then(finish(handlers))
      .catch(lookAgain(preview)),
  );
  const options = rates.map(({ series, pricePerHour, effectiveFrom }, index) => {
    const values = { series, price: format.price(pricePerHour), time: effectiveFrom && format.dateTime(effectiveFrom) };
    return { value: String(index), label: t(effectiveFrom ? "priceFrom" : "firstPrice", values) };
  });
  return (
    <FormDialog
      title={t("creditPrice")}
      form={form}
      submitLabel={isOwed(preview) && !isBusy ? t("makeCredit") : undefined}
      onClose={handlers.onClose}
    >
      <NativeSelect
        label={t("wrongPrice")}
        data-autofocus
        required
        data={[{ value: "", label: t("choosePrice") }, ...options]}
        {...field("wrong")}
      />
      <MoneyInput label={t("rightPrice")} required {...field("price")} />
      <SpanEnd name="from" description={t("wholePrice")} {...field("from")} />
      <SpanEnd name="to" {...field("to")} />
      <TextInput label={t("reason")} description={t("reasonHelp")} required {...form.field("reason")} />
      <Outcome preview={preview} isBusy={isBusy} />
    </FormDialog>
  );
}

export function LossCreditDialog(handlers: Handlers) {
  const t = useBooksTexts();
  const instant = useInstant();
  const { rested, isTyping, field } = useRestingFields({ node: "", from: "", to: "" });
  const cause = { node: rested.node.trim() || null, from: instant(rested.from)!, to: instant(rested.to) };
  const preview: Preview = useLiveQuery(PreviewLossCredit, cause, [], { skip: !cause.from });
  const isBusy = preview.isStale || isTyping;
  const form = useForm({ reason: "" }, ({ reason }) =>
    request(CreditLosses, { ...cause, ...agreed(preview), reason })
      .then(finish(handlers))
      .catch(lookAgain(preview)),
  );
  return (
    <FormDialog
      title={t("creditLosses")}
      form={form}
      submitLabel={isOwed(preview) && !isBusy ? t("makeCredit") : undefined}
      onClose={handlers.onClose}
    >
      <Text size="sm">{t("lossesBody")}</Text>
      <SpanEnd name="from" required data-autofocus {...field("from")} />
      <SpanEnd name="to" description={t("untilNow")} {...field("to")} />
      <TextInput label={t("node")} description={t("anyNode")} autoComplete="off" {...field("node")} />
      <TextInput label={t("reason")} description={t("reasonHelp")} required {...form.field("reason")} />
      <Outcome preview={preview} isBusy={isBusy} />
    </FormDialog>
  );
}

const isOwed = (preview: Preview) => Boolean(preview.data?.credit.jobCount);

/** So that what is credited is what was shown. */
const agreed = ({ data }: Preview) => ({ to: data!.credit.until, expected: data!.credit.amount });

const lookAgain = (preview: Preview) => (problem: unknown) => {
  preview.refresh();
  throw problem;
};

/** The fields that a preview follows, once typing has paused. */
function useRestingFields<Name extends string>(initial: Record<Name, string>) {
  const [values, setValues] = useState(initial);
  const [rested] = useDebouncedValue(values, 250);
  const field = (name: Name) => ({
    value: values[name],
    onChange: ({ currentTarget: { value } }: ChangeEvent<{ value: string }>) =>
      setValues((old) => ({ ...old, [name]: value })),
  });
  return { rested, isTyping: rested !== values, field };
}

function useInstant() {
  const { timezone } = useSession().settings;
  return (wall: string) => (isInRange(wall.slice(0, 10)) ? instantOf(wall, timezone) : null);
}

function SpanEnd({ name, ...props }: TextInputProps & { name: "from" | "to" }) {
  const t = useBooksTexts();
  const { timezone } = useSession().settings;
  return <TimeInput label={t(name, { zone: timezone })} {...props} />;
}

function Outcome({ preview, isBusy }: { preview: Preview; isBusy: boolean }) {
  const t = useBooksTexts();
  const common = useCommon();
  const format = useFormat();
  const explain = useProblemText();
  const { teamName } = useSession();
  const credit = preview.data?.credit;
  const sum = ({ amount, jobCount }: { amount: string; jobCount: number }) => (
    <Noted note={common("jobCount", { count: jobCount })}>
      <span style={{ whiteSpace: "nowrap" }}>{format.money(amount)}</span>
    </Noted>
  );
  return (
    <PreviewBox title={t("preview")} isBusy={isBusy}>
      {credit?.jobCount ? (
        <Facts
          facts={[
            [
              t("billOf", { month: format.month(credit.period) }),
              <Box key="total" fw={700}>
                {sum(credit)}
              </Box>,
            ],
            ...credit.teams.map((team): [string, ReactNode] => [
              team.teamKey ? teamName(team.teamKey) : common("noTeam"),
              sum(team),
            ]),
          ]}
        />
      ) : (
        <Dim>{preview.problem ? explain(preview.problem) : t(credit ? "nothingOwed" : "fillIn")}</Dim>
      )}
      {Boolean(credit?.runningJobCount) && (
        <Callout tone="warn">{t("stillRunning", { count: credit!.runningJobCount })}</Callout>
      )}
      {credit?.stillWrong && <Callout tone="warn">{t("stillWrong")}</Callout>}
    </PreviewBox>
  );
}
