import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useCordonWording } from "@/cordons/wording";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import { useLanguage } from "@/i18n";
import { isIdleTurn, useRiskWording } from "@/shell/risks";
import { concern, present, unanswered, type Answer } from "./answer";
import { useTexts } from "./texts";
import { billPage, useBooks } from "./useBooks";

const Needs = graphql(`
  query Needs {
    scheduler {
      problem
    }
    approvals(filter: { toDecide: true }, first: 1) {
      totalCount
    }
    cordons {
      node
      gpu
      fault
    }
    backgroundTasks {
      name
      succeeded
      blind
    }
    settings {
      watchdog
    }
    isolation {
      sharesSecrets
    }
    findings(openOnly: true, first: 50) {
      nodes {
        id
      }
      pageInfo {
        hasNextPage
      }
    }
    guaranteeRisks {
      ...Risk
    }
    series {
      id
    }
    rates {
      series
      inForce
    }
  }
`);

const MOST_NAMED = 3;

/** What needs me? For admins. */
export function useNeedsAnswer(): Answer | null {
  const t = useTexts();
  const format = useFormat();
  const word = useCordonWording();
  const wordRisks = useRiskWording();
  const list = new Intl.ListFormat(useLanguage());
  const { isAdmin } = useSession();
  const { data, problem } = useLiveQuery(Needs, {}, ["CONFIG", "SCHEDULER", "APPROVALS", "TASKS", "FINDINGS"], {
    skip: !isAdmin,
    everyMs: 30_000,
  });
  const { books, problem: ofBooks } = useBooks(!isAdmin);
  if (!isAdmin) return null;
  if (!data || !(books || ofBooks)) return unanswered("needs", problem);

  function naming(key: Parameters<typeof t>[0], tone: "bad" | "warn" | "info", to: string, names: string[]) {
    const count = names.length;
    const more = count > MOST_NAMED ? [t("others", { count: count - MOST_NAMED })] : [];
    return (
      count > 0 && concern(tone, to, t(key, { count, list: list.format([...names.slice(0, MOST_NAMED), ...more]) }))
    );
  }

  const faults = data.cordons.flatMap(({ fault, ...place }) =>
    fault ? t("fault", { place: word.place(place), fault: word.fault(fault) }) : [],
  );
  const cordoned = data.cordons.filter(({ fault }) => !fault).map(word.place);
  const failing = data.backgroundTasks.filter(({ succeeded }) => succeeded === false).map(({ name }) => name);
  const unpriced = data.series
    .map(({ id }) => id)
    .filter((id) => !data.rates.some(({ series, inForce }) => series === id && inForce));
  const months = books ? [...books.earlierOpen, ...(books.isToClose ? [books.bill.period] : [])] : [];
  const [toDecide, findings] = [data.approvals.totalCount, data.findings.nodes.length];
  const risks = wordRisks(data.guaranteeRisks);
  const isBlind = data.settings.watchdog !== "OFF" && data.backgroundTasks.some(({ blind }) => blind);
  const concerns = present([
    data.scheduler.problem != null && concern("bad", "/queue?show=queued", t("stalled")),
    naming("faulty", "bad", "/admin/hardware", faults),
    naming("failing", "bad", "/admin/tasks", failing),
    toDecide > 0 && concern("warn", "/approvals", t("toDecide", { count: toDecide })),
    findings > 0 &&
      concern(
        "warn",
        "/admin/watchdog",
        t("findings", { count: findings, many: `${findings}${data.findings.pageInfo.hasNextPage ? "+" : ""}` }),
      ),
    risks.length > 0 && concern("warn", "/admin/teams", t("atRisk", { count: risks.length, first: risks[0] })),
    isBlind && concern("info", "/admin/watchdog", t("blind")),
    naming("unpriced", "info", "/admin/prices", unpriced),
    naming("toClose", "info", billPage(months[0] ?? ""), months.map(format.month)),
    naming("cordoned", "info", "/admin/hardware", cordoned),
  ]);
  // An empty installation has its steps to follow instead.
  if (data.series.length === 0 && concerns.length === 0) return null;
  const hasBanner = data.isolation.sharesSecrets || data.guaranteeRisks.some(isIdleTurn);
  return { question: "needs", concerns, allWell: t(hasBanner ? "nothingElse" : "nothing"), problem: ofBooks };
}
