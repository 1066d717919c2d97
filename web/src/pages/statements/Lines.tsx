import { Anchor, Button } from "@mantine/core";
import { IconChevronRight } from "@tabler/icons-react";
import { useFormat } from "@/format";
import { useLanguage } from "@/i18n";
import { useCommon } from "@/i18n/common";
import { Dim, Nested } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { Swatch } from "@/ui/TeamLabel";
import { useDialog } from "@/ui/useDialog";
import { ChargesDialog } from "./ChargesDialog";
import { sizeOf, type Line, type Selection, type Statement } from "./selection";
import { useTexts } from "./texts";

interface LinesProps {
  statement: Statement;
  selection: Selection;
  rows: Line[];
  nameOf: (line: Line) => string;
  colourOf: (line: Line) => string;
}

export function Lines({ statement, selection, rows, nameOf, colourOf }: LinesProps) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { dialog, open } = useDialog();
  const { by } = selection;
  const isBill = statement.total !== undefined;
  const whole = sizeOf({ amount: statement.total, gpuSeconds: statement.gpuSeconds });
  const parents = new Set(rows.map(({ parent }) => parent).filter(Boolean));
  const depths = new Map<Line["key"], number>();
  for (const { key, parent } of rows) depths.set(key, parent ? (depths.get(parent) ?? -1) + 1 : 0);

  // Every row has the same decimals, so that they line up.
  const places = statement.gpuSeconds < 100 * 3600 ? 2 : 1;
  const aligned = new Intl.NumberFormat(useLanguage(), {
    minimumFractionDigits: places,
    maximumFractionDigits: places,
  });
  const hours = (seconds: number) => aligned.format(seconds / 3600);
  const dash = <Dim>–</Dim>;
  const figure = (seconds?: number | null, amount?: string | null) =>
    amount == null ? hours(seconds ?? 0) : format.money(amount);
  const unfinished = (of: Line | Statement) =>
    of.unfinishedGpuSeconds ? figure(of.unfinishedGpuSeconds, of.unfinishedAmount) : dash;
  const own = (cell: (line: Line) => string) => (line: Line) => (line.jobCount ? cell(line) : dash);
  const showJobs = (line?: Line) =>
    open((close) => (
      <ChargesDialog
        title={line ? t("jobsOf", { name: nameOf(line) }) : t("allJobs")}
        {...{ selection, line, isBill }}
        onClose={close}
      />
    ));
  const name = (line: Line) => (
    <Nested depth={depths.get(line.key)!}>
      <Swatch colour={colourOf(line)} />
      {line.jobCount ? (
        <Anchor component="button" type="button" inherit c="inherit" fw={560} ta="left" onClick={() => showJobs(line)}>
          {nameOf(line)}
          <IconChevronRight size={13} aria-hidden style={{ marginLeft: 3, verticalAlign: -2, opacity: 0.6 }} />
        </Anchor>
      ) : (
        nameOf(line)
      )}
      {line.partial && <Pill>{t("partialLine")}</Pill>}
    </Nested>
  );

  return (
    <Panel
      title={t(`by.${by}`)}
      actions={
        <Button size="xs" variant="default" onClick={() => showJobs()}>
          {t("allJobs")}
        </Button>
      }
      flush
    >
      <DataTable
        label={t(`by.${by}`)}
        rows={rows}
        rowKey={({ key, parent }) => `${parent}/${key}`}
        columns={[
          { header: common(by), cell: name, footer: t("total") },
          rows.some(({ costCentre }) => costCentre) && {
            header: t("costCentre"),
            from: "md",
            cell: ({ costCentre }) => <Dim>{costCentre ?? "–"}</Dim>,
          },
          {
            header: t("jobs"),
            align: "right",
            from: "xs",
            cell: own(({ jobCount }) => format.number(jobCount)),
            footer: format.number(statement.jobCount),
          },
          {
            header: common("gpuHours"),
            align: "right",
            from: isBill ? "sm" : undefined,
            cell: own(({ gpuSeconds }) => hours(gpuSeconds)),
            footer: hours(statement.gpuSeconds),
          },
          isBill && {
            header: t("amount"),
            align: "right",
            cell: own(({ amount }) => format.money(amount!)),
            footer: format.money(statement.total!),
          },
          {
            header: t("share"),
            align: "right",
            from: "sm",
            cell: own((line) => format.percent(whole && sizeOf(line) / whole)),
          },
          statement.unfinishedGpuSeconds > 0 && {
            header: t("unfinished"),
            align: "right",
            from: "md",
            cell: unfinished,
            footer: unfinished(statement),
          },
          parents.size > 0 && {
            header: t("withBelow"),
            align: "right",
            from: "sm",
            cell: (line) => (parents.has(line.key) ? figure(line.subtreeGpuSeconds, line.subtreeAmount) : dash),
          },
        ]}
      />
      {dialog}
    </Panel>
  );
}
