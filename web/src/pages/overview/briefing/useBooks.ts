import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useCurrentMonth } from "@/ui/Time";

const LastBill = graphql(`
  query LastBill($period: String!) {
    bill(period: $period) {
      period
      periods
      total
      jobCount
      adjustedAmount
      closedMonths {
        number
      }
      unpricedSeries {
        series
        gpuSeconds
      }
    }
  }
`);

// Whose bill it is makes no difference to which months are closed, and one person's is the least to add up.
const ClosedMonths = graphql(`
  query ClosedMonths($period: String!, $me: String!) {
    bill(period: $period, user: $me) {
      closedMonths {
        period
      }
    }
  }
`);

/** The longest period that a bill may have. */
const MOST_MONTHS = 120;

function monthsBefore(month: string, count: number) {
  return new Date(Date.UTC(Number(month.slice(0, 4)), Number(month.slice(5)) - 1 - count)).toISOString().slice(0, 7);
}

export const billPage = (month: string) => `/billing?period=${month}`;

/** Last month's bill, and the months before it that are still open, earliest first. For admins and auditors. */
export function useBooks(skip: boolean) {
  const { me } = useSession();
  const month = monthsBefore(useCurrentMonth(), 1);
  const first = monthsBefore(month, MOST_MONTHS - 1);
  const last = useLiveQuery(LastBill, { period: month }, ["CONFIG", "HISTORY"], { skip });
  const closed = useLiveQuery(ClosedMonths, { period: `${first}..${month}`, me: me.username }, ["HISTORY"], { skip });
  if (!last.data || !closed.data) return { problem: last.problem ?? closed.problem };

  const { bill } = last.data;
  const closedMonths = new Set(closed.data.bill.closedMonths.map(({ period }) => period));
  const earlierOpen = bill.periods.filter((each) => each >= first && each < bill.period && !closedMonths.has(each));
  const isToClose =
    bill.closedMonths.length === 0 && (bill.jobCount > 0 || bill.total !== "0" || bill.adjustedAmount !== "0");
  return { books: { bill, isToClose, earlierOpen: earlierOpen.toSorted() } };
}
