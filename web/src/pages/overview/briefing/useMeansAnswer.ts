import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { MeansQuery } from "@/gql/graphql";
import { concern, present, unanswered, type Answer } from "./answer";
import { useTexts } from "./texts";

const Means = graphql(`
  query Means {
    teams {
      key
      path
      myRole
      monthlyBudget
      spentThisMonth
      spentBudgets
      runRate {
        runsOutAt
      }
      share {
        guarantee
        inUse
        borrowed
      }
      projects {
        name
      }
    }
    grants {
      name
      team
      project
      amount
      spent
      inForce
      runRate {
        runsOutAt
      }
    }
    approvals(filter: { toDecide: true }, first: 1) {
      totalCount
    }
  }
`);

type Team = MeansQuery["teams"][number];

const MOST_FACTS = 4;
const pageOf = (key: string) => `/teams/${key}`;

/** Are we within our means? For the teams that the person owns, and those below them. */
export function useMeansAnswer(isOwner: boolean): Answer | null {
  const t = useTexts();
  const format = useFormat();
  const { isAdmin, isLending, teamName } = useSession();
  const { data, problem } = useLiveQuery(Means, {}, ["CONFIG", "JOBS", "HISTORY", "APPROVALS"], {
    skip: !isOwner,
    everyMs: 30_000,
  });
  if (!isOwner) return null;
  if (!data) return unanswered("means", problem);

  const owned = data.teams.filter(({ myRole }) => myRole === "OWNER");
  const teams = data.teams.filter(({ path }) => owned.some(({ key }) => path.includes(key)));

  function purse(subject: string, key: string, spent: string, limit: string, runsOutAt?: string | null) {
    const values = { subject, spent: format.money(spent), limit: format.money(limit) };
    const to = pageOf(key);
    if (BigInt(spent) >= BigInt(limit)) return { concern: concern("bad", to, t("usedUp", values)) };
    if (runsOutAt)
      return { concern: concern("warn", to, t("runsOut", { ...values, time: format.dateTime(runsOutAt) })) };
    return { fact: owned.some((team) => team.key === key) && { to, text: t("spentOf", values) } };
  }

  const budgets = teams.flatMap(({ key, monthlyBudget: budget, spentThisMonth: spent, runRate }) =>
    budget == null || spent == null
      ? []
      : purse(t("budgetOf", { team: teamName(key) }), key, spent, budget, runRate?.runsOutAt),
  );
  const grants = data.grants.flatMap(({ name, team, project, amount, spent, inForce, runRate }) => {
    const holder = teams.find(({ key, projects }) => key === team || projects.some((each) => each.name === project));
    return holder && inForce ? purse(t("grant", { name }), holder.key, spent, amount, runRate.runsOutAt) : [];
  });
  const purses = [...budgets, ...grants];
  // Its amounts are not theirs to see, but it binds their jobs too.
  const spentAbove = new Set(
    owned.flatMap(({ spentBudgets }) => spentBudgets).filter((key) => !teams.some((team) => team.key === key)),
  );

  const isOver = ({ share }: Team) => share.borrowed > 0 || share.inUse > (share.guarantee ?? Infinity);
  function gpus(team: Team) {
    const { key, share } = team;
    const kind =
      share.borrowed > 0 ? "borrows" : share.guarantee == null ? "usesGpus" : isLending ? "usesGuarantee" : "usesLimit";
    return { to: pageOf(key), text: t(kind, { ...share, team: teamName(key), count: share.borrowed || share.inUse }) };
  }

  const toDecide = data.approvals.totalCount;
  return {
    question: "means",
    concerns: present([
      ...purses.map((each) => each.concern),
      ...[...spentAbove].map((key) => concern("bad", pageOf(key), t("spentAbove", { team: teamName(key) }))),
      !isAdmin && toDecide > 0 && concern("warn", "/approvals", t("toDecide", { count: toDecide })),
      ...owned.filter(isOver).map((team) => concern("info", pageOf(team.key), gpus(team).text)),
    ]),
    allWell: t("yes"),
    facts: present([...purses.map(({ fact }) => fact), ...owned.map((team) => !isOver(team) && gpus(team))]).slice(
      0,
      MOST_FACTS,
    ),
  };
}
