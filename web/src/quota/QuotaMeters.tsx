import { Group, Stack, Text } from "@mantine/core";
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
        return <Meter key={label} label={label} share={used / limit} text={text} />;
      })}
    </Stack>
  );
}
