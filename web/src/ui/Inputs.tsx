import { NativeSelect, NumberInput, TextInput } from "@mantine/core";
import type { NativeSelectProps, NumberInputProps, TextInputProps } from "@mantine/core";
import { Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { parseMoney } from "@/format/money";
import { useCommon } from "@/i18n/common";

/** What a `QuantityInput` holds: text while it is empty or half typed. */
export type Quantity = number | string;

export const toQuantity = (value: number | null | undefined): Quantity => value ?? "";
export const toNumber = (quantity: Quantity) => (quantity === "" ? null : Number(quantity));

/** A whole number, unless `allowDecimal`. A comma is never taken for a decimal point. */
export function QuantityInput(props: NumberInputProps) {
  return <NumberInput allowDecimal={false} allowNegative={false} allowedDecimalSeparators={["."]} {...props} />;
}

export function MoneyInput(props: TextInputProps) {
  const { currency } = useSession().settings;
  return <TextInput inputMode="decimal" autoComplete="off" leftSection={currency} leftSectionWidth={48} {...props} />;
}

/** Turns what was typed into micros, or throws the problem for that field. */
export function useMoneyReader() {
  const t = useCommon();
  return (text: string, field: string) => {
    const micros = parseMoney(text);
    if (micros === null) throw new Problem(t("notMoney"), { field });
    return micros;
  };
}

interface TeamSelectProps extends NativeSelectProps {
  /** The words for choosing no team, whose value is "". */
  nothing?: string;
  except?: string;
  withArchived?: boolean;
}

export function TeamSelect({ nothing, except, withArchived, ...props }: TeamSelectProps) {
  const teams = useSession()
    .teams.filter(({ key, archived }) => key !== except && (withArchived || !archived || key === props.value))
    .map(({ key, displayName }) => ({ value: key, label: displayName }));
  return <NativeSelect data={nothing ? [{ value: "", label: nothing }, ...teams] : teams} {...props} />;
}

export const CODE_STYLES = { input: { fontFamily: "var(--mantine-font-family-monospace)", fontSize: "0.78rem" } };

/** The entries of a text area that takes one a line. */
export function linesOf(text: string): string[] {
  return text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
}
