import "@mantine/charts/styles.css";
import { Box, Group, Paper, Stack, Text } from "@mantine/core";
import type { ReactNode } from "react";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { useLanguage } from "@/i18n";
import { Swatch } from "@/ui/TeamLabel";

export interface ChartSeries {
  name: string;
  label: string;
  color: string;
}

export interface Scale {
  /** In full, for the tooltip. */
  exact: (value: number) => string;
  /** In short, for the axis. */
  tick: (value: number) => string;
}

/** Charts hold money as whole micros. */
export function useScales(): Record<"money" | "count", Scale> {
  const format = useFormat();
  const locale = useLanguage();
  const { currency } = useSession().settings;
  const short = { notation: "compact", maximumSignificantDigits: 3 } as const;
  const number = new Intl.NumberFormat(locale, short).format;
  const money = new Intl.NumberFormat(locale, {
    ...short,
    style: "currency",
    currency,
    currencyDisplay: "narrowSymbol",
  }).format;
  return {
    money: { exact: (micros) => format.money(BigInt(Math.round(micros))), tick: (micros) => money(micros / 1e6) },
    count: { exact: format.number, tick: number },
  };
}

/** Puts a date such as 2026-09-01, which is already in the service's zone, into words. */
export function useDayName() {
  const { format } = new Intl.DateTimeFormat(useLanguage(), { month: "short", day: "numeric", timeZone: "UTC" });
  return (date: string) => format(new Date(date));
}

export const X_AXIS = { minTickGap: 32, interval: "equidistantPreserveStart" } as const;

interface TipProps {
  label?: ReactNode;
  payload?: readonly { payload?: Record<string, number | undefined> }[];
}

/** What all of Mantine's charts here have in common. Each row of their data has its `label`, which `nameOf` may word. */
export function chartProps<Series extends ChartSeries>(
  series: Series[],
  scale: Scale,
  nameOf = (label: ReactNode) => label,
) {
  const content = ({ label, payload }: TipProps) => {
    const row = payload?.[0]?.payload ?? {};
    return (
      <Paper withBorder shadow="md" p="xs" miw={170}>
        <Stack gap={3}>
          <Text size="xs" fw={620}>
            {label != null && nameOf(label)}
          </Text>
          {series
            .filter(({ name }) => row[name] !== undefined)
            .map(({ name, label: words, color }) => (
              <Group key={name} gap={7} wrap="nowrap" fz="xs">
                <Swatch colour={color} />
                <Box flex={1} maw="min(20rem, 40vw)">
                  {words}
                </Box>
                <span className="figures">{scale.exact(row[name]!)}</span>
              </Group>
            ))}
        </Stack>
      </Paper>
    );
  };
  return {
    series,
    h: 250,
    dataKey: "label",
    tickLine: "none",
    strokeDasharray: "0",
    gridColor: "var(--line)",
    textColor: "var(--mantine-color-dimmed)",
    xAxisProps: X_AXIS,
    yAxisProps: {
      width: 62,
      tickCount: 6,
      interval: 0,
      niceTicks: "adaptive",
      padding: { top: 10 },
      tickFormatter: scale.tick,
    },
    gridProps: { syncWithTicks: true },
    tooltipProps: { content },
  } as const;
}

export function Figure({ label, series, children }: { label: string; series: ChartSeries[]; children: ReactNode }) {
  return (
    <Box component="figure" m={0} mt="xs" aria-label={label}>
      {children}
      <Group component="figcaption" gap="4px 16px" justify="center" mt="xs" fz="xs">
        {series.map(({ name, label: words, color }) => (
          <Group key={name} gap={6} wrap="nowrap" maw="100%">
            <Swatch colour={color} />
            <Box miw={0}>{words}</Box>
          </Group>
        ))}
      </Group>
    </Box>
  );
}
