import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { BillChangeFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Facts } from "@/ui/Figures";
import { useTexts } from "./texts";

graphql(`
  fragment BillChange on BillChange {
    period
    origin
    amount
    gpuSeconds
    jobCount
  }
`);

/** What a first price, or imported history, adds to each month's bill. */
export function BillChanges({ months }: { months: BillChangeFragment[] }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  return (
    <Facts
      facts={months.map(({ period, origin, amount, gpuSeconds, jobCount }) => [
        t(origin ? "lateOn" : "billOf", { month: format.month(period), origin: origin && format.month(origin) }),
        t("billChange", {
          amount: format.money(amount),
          jobs: common("jobCount", { count: jobCount }),
          hours: format.hours(gpuSeconds),
        }),
      ])}
    />
  );
}
