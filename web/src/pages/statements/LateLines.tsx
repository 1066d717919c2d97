import { useFormat } from "@/format";
import type { MonthBillQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { DataTable } from "@/ui/DataTable";
import { Panel } from "@/ui/Page";
import { useBooksTexts } from "./booksTexts";
import type { Selection } from "./selection";
import { useTexts } from "./texts";

/** What the bill holds for months that had been closed. */
export function LateLines({ bill, selection }: MonthBillQuery & { selection: Selection }) {
  const t = useBooksTexts();
  const words = useTexts();
  const common = useCommon();
  const format = useFormat();
  if (bill.lateLines.length === 0) return null;
  const nameOf = (key?: string | null) =>
    bill.lines.find((line) => line.key === key)?.displayName ?? key ?? words(`none.${selection.by}`);
  return (
    <Panel title={t("late")} description={t("lateBody")} flush>
      <DataTable
        label={t("late")}
        rows={bill.lateLines}
        rowKey={({ origin, key }) => `${origin} ${key}`}
        columns={[
          { header: t("origin"), cell: ({ origin }) => format.month(origin) },
          { header: words(`column.${selection.by}`), cell: ({ key }) => nameOf(key) },
          { header: words("jobs"), align: "right", from: "xs", cell: ({ jobCount }) => format.number(jobCount) },
          { header: common("gpuHours"), align: "right", from: "sm", cell: (late) => format.hours(late.gpuSeconds) },
          { header: words("amount"), align: "right", cell: ({ amount }) => format.money(amount) },
        ]}
      />
    </Panel>
  );
}
