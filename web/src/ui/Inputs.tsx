import { NativeSelect, TextInput } from "@mantine/core";
import type { NativeSelectProps, TextInputProps } from "@mantine/core";
import { Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { parseMoney } from "@/format/money";
import { DATE_RANGE } from "@/format/zone";
import { useCommon } from "@/i18n/common";

/** What a `QuantityInput` holds: the number that it began with, or the very text typed. */
export type Quantity = number | string;

const NUMBER = /^-?(?:\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.\d+)?$|^\.\d+$/;

export const toQuantity = (value: number | null | undefined): Quantity => value ?? "";

/** Null if it is empty. What is no number is passed on for the server to refuse, and so never becomes "no limit". */
export function toNumber(quantity: Quantity): number | null {
  const text = String(quantity).normalize("NFKC").trim();
  if (typeof quantity === "string" && NUMBER.test(text)) return Number(text.replaceAll(",", ""));
  return text === "" ? null : (quantity as number);
}

interface QuantityInputProps extends Omit<TextInputProps, "onChange"> {
  value: Quantity;
  onChange: (value: Quantity) => void;
  allowDecimal?: boolean;
}

/** A whole number, unless `allowDecimal`. It changes nothing that is typed: it says what is wrong, and stops its form. */
export function QuantityInput({ allowDecimal, onChange, error, ...props }: QuantityInputProps) {
  const t = useCommon();
  const number = toNumber(props.value) ?? 0;
  const isRight = allowDecimal ? Number.isFinite(number) : Number.isInteger(number);
  const complaint = isRight ? "" : t(allowDecimal ? "notNumber" : "notWhole");
  return (
    <TextInput
      ref={(input) => input?.setCustomValidity(complaint)}
      autoComplete="off"
      error={complaint || error}
      onChange={(event) => onChange(event.currentTarget.value)}
      {...props}
    />
  );
}

/** A time on the service's clock, which `instantOf` reads. */
export function TimeInput(props: TextInputProps) {
  return <TextInput type="datetime-local" min={`${DATE_RANGE.min}T00:00`} max={`${DATE_RANGE.max}T00:00`} {...props} />;
}

export function MoneyInput(props: TextInputProps) {
  const { currency } = useSession().settings;
  return <TextInput inputMode="decimal" autoComplete="off" leftSection={currency} leftSectionWidth={48} {...props} />;
}

/** Turns what was typed into micros, or throws the problem for that field. */
export function useMoneyReader() {
  const t = useCommon();
  return (text: string, field: string, parse = parseMoney) => {
    const micros = parse(text);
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
