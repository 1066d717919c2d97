import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { concern, present, unanswered, type Answer } from "./answer";
import { useTexts } from "./texts";
import { billPage, useBooks } from "./useBooks";

/** Can I close? For auditors. */
export function useCloseAnswer(): Answer | null {
  const t = useTexts();
  const format = useFormat();
  const { isAuditor } = useSession();
  const { books, problem } = useBooks(!isAuditor);
  if (!isAuditor) return null;
  if (!books) return unanswered("close", problem);

  const { bill, isToClose, earlierOpen } = books;
  const [to, earliest, statement] = [billPage(bill.period), earlierOpen[0], bill.closedMonths[0]];
  const values = { month: format.month(bill.period), total: format.money(bill.total), number: statement?.number };
  const obstacles = present([
    earliest !== undefined &&
      concern(
        "warn",
        billPage(earliest),
        t("earlierOpen", { month: format.month(earliest), count: earlierOpen.length }),
      ),
    ...(isToClose ? bill.unpricedSeries : []).map(({ series, gpuSeconds }) =>
      concern("warn", "/admin/prices", t("unpricedHours", { ...values, series, hours: format.hours(gpuSeconds) })),
    ),
  ]);
  const state = statement ? "closed" : !isToClose ? "nothingBilled" : obstacles.length > 0 ? "open" : "ready";
  return {
    question: "close",
    concerns: obstacles,
    allWell: t(isToClose ? "yes" : "nothingToClose"),
    facts: [{ to, text: t(state, values) }],
  };
}
