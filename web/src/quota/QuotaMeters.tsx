import { Group, Stack, Text } from "@mantine/core";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import type { MyMetersQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Meter } from "@/ui/Figures";
import { useQuotaTexts } from "./texts";

interface QuotaMetersProps {
  meters: NonNullable<MyMetersQuery["me"]["meters"]>;
  /** A team's job limit counts only running jobs. */
  isTeam?: boolean;
}

/** Each limit beside its use. */
export function QuotaMeters({ meters, isTeam }: QuotaMetersProps) {
  const t = useQuotaTexts();
  const common = useCommon();
  const format = useFormat();
  const { isLending } = useSession();
  return (
    <Stack gap="sm">
      {meters.map(({ code, series, used, limit }) => {
        const name = isTeam && code === "CONCURRENT_JOBS" ? "runningJobs" : (code as Parameters<typeof t>[0]);
        const label = [t(name), series].filter(Boolean).join(" · ");
        if (limit == null) {
          return (
            <Group key={label} justify="space-between" fz="sm">
              {label}
              <Text inherit c="dimmed" className="figures">
                {t("unlimited", { used: format.number(used) })}
              </Text>
            </Group>
          );
        }
        const text = common("usedOf", { used: format.number(used), limit: format.number(limit) });
        // A guarantee is there to be used, and may be exceeded.
        const isGuarantee = isTeam && isLending && code === "CONCURRENT_GPUS";
        const colour = used > limit ? "var(--special)" : "var(--mantine-color-leaf-6)";
        return (
          <Meter key={label} label={label} share={used / limit} text={text} colour={isGuarantee ? colour : undefined} />
        );
      })}
    </Stack>
  );
}
