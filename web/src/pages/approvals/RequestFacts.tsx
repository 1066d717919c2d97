import { Anchor, VisuallyHidden } from "@mantine/core";
import type { ReactNode } from "react";
import { Link } from "react-router";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import type { InboxRequestFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useSizeWording } from "@/jobs/size";
import { useLimitWording } from "@/quota/limits";
import { useLimitTexts } from "@/quota/limitTexts";
import { useReasonWording } from "@/reasons/wording";
import { Dim, JobLink, Noted } from "@/ui/Cells";
import { Facts } from "@/ui/Figures";
import { RelativeTime, Time } from "@/ui/Time";
import { BookingState, useBookingFacts } from "../calendar/booking";
import { calendarPath } from "../calendar/span";
import { useTexts } from "./texts";

type Fact = [label: string, value: ReactNode];

/** The numbers on which a request is decided, and then its outcome. */
export function RequestFacts({ approval }: { approval: InboxRequestFragment }) {
  const t = useTexts();
  const exception = useExceptionFacts(approval);
  const budget = useBudgetFacts(approval);
  const quota = useQuotaFacts(approval);
  const booking = useAskedBookingFacts(approval);
  const { kind, state, decidedBy, requester, until } = approval;
  const byKind = { EXCEPTION: exception, TEAM_BUDGET: budget, BOOKING: booking, USER_QUOTA: quota, TEAM_QUOTA: quota };
  const end = until && (
    <Noted note={state === "PENDING" && t("fallsBack")}>
      <Time at={until} />
    </Noted>
  );
  return (
    <Facts
      facts={[
        ...byKind[kind],
        [t("until"), end],
        [t("expires"), state === "PENDING" && <RelativeTime key="at" at={approval.expiresAt} />],
        [t("decidedBy"), decidedBy?.username !== requester.username && (decidedBy?.displayName ?? decidedBy?.username)],
        [t("answer"), approval.note],
      ]}
    />
  );
}

function useExceptionFacts({ job, limits, costPerHour, timeLimitSeconds }: InboxRequestFragment): Fact[] {
  const t = useTexts();
  const common = useCommon();
  const size = useSizeWording();
  const format = useFormat();
  const word = useReasonWording();
  const most = costPerHour && timeLimitSeconds && (BigInt(costPerHour) * BigInt(Math.ceil(timeLimitSeconds))) / 3600n;
  const cost = costPerHour && (
    <>
      <strong>{common("perHour", { amount: format.money(costPerHour) })}</strong>
      {most ? <Dim> · {t("atMost", { amount: format.money(most) })}</Dim> : null}
    </>
  );
  return [
    [
      common("job"),
      job && (
        <>
          <JobLink job={job} /> <Dim>· {size(job.gpus, job.series)}</Dim>
        </>
      ),
    ],
    [
      t("limit"),
      limits.map(word).map(({ title, sentence }) => (
        <Noted key={sentence} note={sentence}>
          {title}
        </Noted>
      )),
    ],
    [t("cost"), cost ?? t("unpriced")],
    [t("timeLimit"), timeLimitSeconds ? format.duration(timeLimitSeconds) : t("noTimeLimit")],
  ];
}

function useAskedBookingFacts({ booking }: InboxRequestFragment): Fact[] {
  const t = useTexts();
  const factsOf = useBookingFacts();
  const { timezone } = useSession().settings;
  if (!booking) return [];
  const standing = (
    <>
      {booking.state && <BookingState state={booking.state} />}{" "}
      <Anchor component={Link} to={calendarPath(booking.startsAt, timezone)} inherit underline="always">
        {t("seeCalendar")}
      </Anchor>
    </>
  );
  return [...factsOf(booking), [t("booking"), standing]];
}

function useBudgetFacts({ state, team, requestedBudget }: InboxRequestFragment): Fact[] {
  const t = useTexts();
  const format = useFormat();
  const amount = (micros?: string | null) => (micros == null ? t("noBudget") : format.money(micros));
  if (state !== "PENDING") return [[t("budget"), amount(requestedBudget)]];
  return [
    [t("budget"), <Becomes key="budget" before={amount(team?.monthlyBudget)} after={amount(requestedBudget)} />],
    [t("spent"), team?.spentThisMonth && format.money(team.spentThisMonth)],
  ];
}

const LIMITS = {
  max_concurrent_gpus: "maxConcurrentGpus",
  max_concurrent_jobs: "maxConcurrentJobs",
  daily_gpu_hours: "dailyGpuHours",
  borrow_limit: "borrowLimit",
  storage_gb: "storageGb",
  priority: "priority",
  allowed_profiles: "allowedProfiles",
} as const;

function useQuotaFacts({ kind, currentQuota, requestedQuota, quotaChanges }: InboxRequestFragment): Fact[] {
  const t = useTexts();
  const common = useCommon();
  const label = useLimitTexts();
  const { differences } = useLimitWording();
  const changed = requestedQuota ? differences(currentQuota, requestedQuota) : [];
  if (changed.length > 0) {
    const hadNone = kind === "USER_QUOTA" && !currentQuota;
    return changed.map(({ label: name, before, after }) => [
      name,
      <Becomes key={name} before={hadNone ? t("noQuota") : before} after={after} />,
    ]);
  }
  // A closed request keeps only what was asked for, named as in the cluster file. One that prolongs a raise
  // differs in nothing but its end.
  const asked = (changes: object, series?: string): Fact[] =>
    Object.entries(changes).flatMap(([key, value]: [string, unknown]): Fact[] => {
      if (key === "series") return Object.entries(value ?? {}).flatMap(([id, its]) => asked(its as object, id));
      const limit = label(LIMITS[key as keyof typeof LIMITS]);
      const shown = [value ?? []].flat().join(", ") || (key === "priority" ? "0" : common("noLimit"));
      return [[series ? label("ofSeries", { series, limit }) : limit, shown]];
    });
  return asked(quotaChanges ?? {});
}

function Becomes({ before, after }: { before: string; after: string }) {
  const t = useTexts();
  return (
    <>
      <Dim>
        {before} <span aria-hidden>→</span>
      </Dim>
      <VisuallyHidden>{t("becomes")}</VisuallyHidden> <strong>{after}</strong>
    </>
  );
}
