import { Box, VisuallyHidden, type MantineBreakpoint } from "@mantine/core";
import type { ReactNode } from "react";
import { useCommon } from "@/i18n/common";
import classes from "./ui.module.css";

export interface Column<Row> {
  /** Left out for a column of buttons. */
  header?: ReactNode;
  cell: (row: Row) => ReactNode;
  footer?: ReactNode;
  /** Right for numbers and buttons. */
  align?: "right";
  width?: number | string;
  /** Hidden on screens narrower than this. */
  from?: MantineBreakpoint;
}

interface DataTableProps<Row> {
  label: string;
  columns: (Column<Row> | false)[];
  rows: readonly Row[];
  rowKey: (row: Row) => string;
  /** Shown in place of a table with no rows. */
  empty?: ReactNode;
}

/** Goes in a `<Panel flush>`. */
export function DataTable<Row>({ label, columns, rows, rowKey, empty }: DataTableProps<Row>) {
  const t = useCommon();
  if (rows.length === 0 && empty) return empty;
  const shown = columns.filter((column) => column !== false);
  const cells = (component: "th" | "td", content: (column: Column<Row>) => ReactNode) =>
    shown.map((column, index) => (
      <Box key={index} component={component} data-align={column.align} w={column.width} visibleFrom={column.from}>
        {content(column)}
      </Box>
    ));
  return (
    <div className={classes.scroller} tabIndex={0} role="group" aria-label={label}>
      <table className={classes.table} aria-label={label}>
        <thead>
          <tr>{cells("th", (column) => column.header ?? <VisuallyHidden>{t("actions")}</VisuallyHidden>)}</tr>
        </thead>
        <tbody>
          {rows.map((row) => (
            <tr key={rowKey(row)}>{cells("td", (column) => column.cell(row))}</tr>
          ))}
        </tbody>
        {shown.some((column) => column.footer) && (
          <tfoot>
            <tr>{cells("td", (column) => column.footer)}</tr>
          </tfoot>
        )}
      </table>
    </div>
  );
}
