import { Group, Stack, Text } from "@mantine/core";
import { Fragment, type CSSProperties, type ReactNode } from "react";
import { Panel } from "./Page";
import classes from "./ui.module.css";

/** One headline number. Put several in a `SimpleGrid`. */
export function Stat({ label, value, note }: { label: string; value: ReactNode; note?: ReactNode }) {
  // A long amount gets smaller type, so that it does not break between its digits.
  const size = { "--length": typeof value === "string" ? value.length : 1 } as CSSProperties;
  return (
    <Panel>
      <Text size="sm" c="dimmed">
        {label}
      </Text>
      <div className={classes.stat} style={size}>
        <div className="figures">{value}</div>
      </div>
      {note && (
        <Text component="div" size="xs" c="dimmed">
          {note}
        </Text>
      )}
    </Panel>
  );
}

interface MeterProps {
  label: string;
  /** How much of the limit is taken: 1 is all of it. */
  share: number;
  /** The numbers in words, such as "3 of 8". */
  text: string;
  /** By default green, turning amber at 80% and red when full. */
  colour?: string;
  /** For a table's cell, whose column says what it is: the label is only read out. */
  bare?: boolean;
}

export function Meter({ label, share, text, colour, bare }: MeterProps) {
  const percent = Math.max(0, Math.min(100, 100 * share || 0));
  const warning = percent >= 100 ? "#d9534a" : percent >= 80 ? "#e0a030" : "var(--mantine-color-leaf-6)";
  return (
    <Stack gap={bare ? 3 : 5}>
      <Group justify="space-between" gap="xs" wrap="nowrap">
        {!bare && <Text size="sm">{label}</Text>}
        <Text size={bare ? "xs" : "sm"} c={bare ? undefined : "dimmed"} className="figures" flex="none">
          {text}
        </Text>
      </Group>
      <div className={classes.track} role="meter" aria-label={label} aria-valuenow={percent} aria-valuetext={text}>
        <div className={classes.fill} style={{ width: `${percent}%`, backgroundColor: colour ?? warning }} />
      </div>
    </Stack>
  );
}

/** Stands among meters, for a number that has no limit to be drawn against. */
export function Reading({ label, text, note }: { label: string; text: string; note?: string }) {
  return (
    <div>
      <Group justify="space-between" gap="0 10px" fz="sm">
        {label}
        <Text inherit c="dimmed" className="figures">
          {text}
        </Text>
      </Group>
      {note && (
        <Text size="xs" c="dimmed">
          {note}
        </Text>
      )}
    </div>
  );
}

/** Labelled values. Those that are null, undefined or false are left out. */
export function Facts({ facts }: { facts: [label: string, value: ReactNode][] }) {
  return (
    <dl className={classes.facts}>
      {facts
        .filter(([, value]) => value != null && value !== false)
        .map(([label, value]) => (
          <Fragment key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}
