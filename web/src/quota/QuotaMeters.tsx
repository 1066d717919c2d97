import { Stack } from "@mantine/core";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import type { MyMetersQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Meter, Reading } from "@/ui/Figures";
import { RaiseNote, RaiseNotes } from "./RaiseNote";
import { keyOf, useRaiseWording, type Raise } from "./raises";
import { useQuotaTexts } from "./texts";

type QuotaMeter = NonNullable<MyMetersQuery["me"]["meters"]>[number];

const LIMITS: Partial<Record<QuotaMeter["code"], string>> = {
  CONCURRENT_GPUS: "max_concurrent_gpus",
  CONCURRENT_JOBS: "max_concurrent_jobs",
  DAILY_GPU_HOURS: "daily_gpu_hours",
  STORAGE: "storage_gb",
};

interface QuotaMetersProps {
  meters: QuotaMeter[];
  raises: readonly Raise[];
  /** A team's job limit counts only running jobs. */
  isTeam?: boolean;
}

/** Each limit beside its use, and its raise. */
export function QuotaMeters({ meters, raises, isTeam }: QuotaMetersProps) {
  const { course } = useRaiseWording();
  const keys = meters.map(({ code, series }) => keyOf({ limit: LIMITS[code] ?? code, series }));
  const unmetered = raises.filter((raise) => !keys.includes(keyOf(raise)));
  return (
    <Stack gap="sm">
      {meters.map((meter, index) => {
        const raise = raises.find((each) => keyOf(each) === keys[index]);
        return (
          <div key={keys[index]}>
            <Use {...meter} isTeam={isTeam} />
            {raise && <RaiseNote>{course(raise)}</RaiseNote>}
          </div>
        );
      })}
      <RaiseNotes raises={unmetered} />
    </Stack>
  );
}

function Use({ code, series, used, limit, isTeam }: QuotaMeter & { isTeam?: boolean }) {
  const t = useQuotaTexts();
  const common = useCommon();
  const format = useFormat();
  const { isLending, settings } = useSession();
  const name = isTeam && code === "CONCURRENT_JOBS" ? "runningJobs" : (code as Parameters<typeof t>[0]);
  const label = [t(name), series].filter(Boolean).join(" · ");
  if (limit == null) return <Reading label={label} text={t("unlimited", { used: format.number(used) })} />;
  // Jobs that wait for quota are let in beyond the limit, which then holds for those that run.
  if (name === "CONCURRENT_JOBS" && used > limit && settings.enforce)
    return <Reading label={label} text={format.number(used)} note={t("overflow", { limit: format.number(limit) })} />;
  const text = common("usedOf", { used: format.number(used), limit: format.number(limit) });
  // A guarantee is there to be used, and may be exceeded.
  const isGuarantee = isTeam && isLending && code === "CONCURRENT_GPUS";
  const colour = used > limit ? "var(--special)" : "var(--mantine-color-leaf-6)";
  return <Meter label={label} share={used / limit} text={text} colour={isGuarantee ? colour : undefined} />;
}
