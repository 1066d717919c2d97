import { NativeSelect } from "@mantine/core";
import { useFormat } from "@/format";
import { isMonth, longerPeriods, usePeriodName } from "./periods";
import { useTexts } from "./texts";

const RANGE = "range";

export interface Periods {
  period: string;
  /** Those of the period. */
  months: string[];
  /** The months on offer. */
  periods: string[];
}

interface PeriodSelectProps {
  chosen: string;
  shown?: Periods;
  fiscalYearStart: number;
  onChange: (period: string) => void;
}

export function PeriodSelect({ chosen, shown, fiscalYearStart, onChange }: PeriodSelectProps) {
  const t = useTexts();
  const format = useFormat();
  const periodName = usePeriodName();
  const period = chosen || shown?.period || "";
  const ends = period.split("..").filter(isMonth);
  const months = [...new Set([...(shown?.periods ?? []), ...ends])].toSorted().toReversed();
  const monthOptions = months.map((value) => ({ value, label: format.month(value) }));
  const { calendar, fiscal } = longerPeriods([...months, ...(shown?.months ?? [])], fiscalYearStart);
  const group = (name: string, periods: string[]) =>
    periods.length ? [{ group: name, items: periods.map((value) => ({ value, label: periodName(value) })) }] : [];
  const range = (from: string, to: string) => onChange([from, to].toSorted().join(".."));
  const [first, last] = ends;
  return (
    <>
      <NativeSelect
        aria-label={t("month")}
        miw={150}
        data={[
          ...monthOptions,
          ...group(t("calendarPeriods"), calendar),
          ...group(t("fiscalPeriods"), fiscal),
          ...(shown ? [{ value: RANGE, label: t("range") }] : []),
        ]}
        value={last ? RANGE : period}
        onChange={({ currentTarget: { value } }) =>
          value === RANGE ? range(shown!.months[0]!, shown!.months.at(-1)!) : onChange(value)
        }
      />
      {first && last && (
        <>
          <NativeSelect
            aria-label={t("firstMonth")}
            data={monthOptions}
            value={first}
            onChange={(event) => range(event.currentTarget.value, last)}
          />
          <NativeSelect
            aria-label={t("lastMonth")}
            data={monthOptions}
            value={last}
            onChange={(event) => range(first, event.currentTarget.value)}
          />
        </>
      )}
    </>
  );
}
