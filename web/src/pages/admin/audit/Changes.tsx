import { Text } from "@mantine/core";
import { IconChevronRight } from "@tabler/icons-react";
import { useState, type ReactNode } from "react";
import { useFormat } from "@/format";
import { DataTable } from "@/ui/DataTable";
import classes from "./audit.module.css";
import { useTexts } from "./texts";

const MONEY_SUFFIX = "_micros";

/** Each value inside nested objects, by its path such as quota.priority. Empty ones are left out. */
function leaves(value: unknown, path: string[] = []): [string, unknown][] {
  if (value == null || (Array.isArray(value) && value.length === 0)) return [];
  if (typeof value !== "object" || Array.isArray(value)) return [[path.join("."), value]];
  return Object.entries(value).flatMap(([key, inner]) => leaves(inner, [...path, key]));
}

interface Sides {
  before?: unknown;
  after?: unknown;
}

/** A line that unfolds into what its fields were, and what they became. */
export function ChangeLine({
  children,
  unfolded = false,
  ...sides
}: Sides & { unfolded?: boolean; children: ReactNode }) {
  const [isOpen, setOpen] = useState(unfolded);
  return (
    <details className={classes.entry} open={isOpen} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <IconChevronRight size={15} aria-hidden />
        {children}
      </summary>
      {isOpen && (
        <div className={classes.changes}>
          <Changes {...sides} />
        </div>
      )}
    </details>
  );
}

function Changes({ before, after }: Sides) {
  const t = useTexts();
  const format = useFormat();
  const shown = (side: unknown) =>
    new Map(
      leaves(side).map(([path, value]) =>
        path.endsWith(MONEY_SUFFIX) && Number.isInteger(value)
          ? [path.slice(0, -MONEY_SUFFIX.length), format.price(BigInt(value as number))]
          : [path, typeof value === "string" ? value : JSON.stringify(value, null, 1).replaceAll(/\n */g, " ")],
      ),
    );
  const [were, are] = [shown(before), shown(after)];
  const side = (values: typeof were, tone: string) => (path: string) =>
    values.has(path) ? <code data-tone={tone}>{values.get(path)}</code> : "–";
  return (
    <DataTable
      label={`${t("before")} / ${t("after")}`}
      rows={[...new Set([...were.keys(), ...are.keys()])].filter((path) => were.get(path) !== are.get(path))}
      rowKey={(path) => path}
      empty={
        <Text size="sm" c="dimmed" px="md" py="xs">
          {t("noDetails")}
        </Text>
      }
      columns={[
        { header: t("field"), width: "30%", cell: (path) => <code>{path}</code> },
        before != null && { header: t("before"), width: "35%", cell: side(were, "bad") },
        after != null && { header: t("after"), cell: side(are, "good") },
      ]}
    />
  );
}
