/** Money is whole micros in a string or a bigint. It never passes through a float. */
export type Micros = string | bigint;

const MICROS = 1_000_000n;

/** The exact amount, with at least two decimal places: what a form's field starts with. */
export function toDecimal(micros: Micros): `${number}` {
  const amount = BigInt(micros);
  const size = amount < 0n ? -amount : amount;
  const fraction = String(size % MICROS).padStart(6, "0");
  return `${amount < 0n ? "-" : ""}${size / MICROS}.${fraction.replace(/0{1,4}$/, "")}` as `${number}`;
}

/** The micros in a text such as `2.50` or `5,000`, or null. */
export function parseMoney(text: string): string | null {
  const found = /^(\d+|[1-9]\d{0,2}(?:,\d{3})+)(?:\.(\d{1,6}))?$/.exec(text.normalize("NFKC").trim());
  return found && String(BigInt(found[1]!.replaceAll(",", "") + (found[2] ?? "").padEnd(6, "0")));
}

/** A price may well have three decimal places, so `2,750` could mean two things. */
export function parsePrice(text: string): string | null {
  return /^\d+,\d{3}$/.test(text.normalize("NFKC").trim()) ? null : parseMoney(text);
}

/** Rounded half away from zero, as amounts are shown. */
export const toCents = (micros: Micros) => (BigInt(micros) + (BigInt(micros) < 0n ? -5_000n : 5_000n)) / 10_000n;

export function sumMicros(amounts: readonly Micros[]): bigint {
  return amounts.reduce<bigint>((total, amount) => total + BigInt(amount), 0n);
}
