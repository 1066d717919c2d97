import { Button, Group, Stack, Text } from "@mantine/core";
import { lazy, Suspense, useState } from "react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { Meter } from "@/ui/Figures";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { useQuotaTexts } from "./texts";

// The overview is in the first load, and needs no inputs until this opens.
const RequestDialog = lazy(async () => ({ default: (await import("./QuotaRequestDialog")).QuotaRequestDialog }));

const MyMeters = graphql(`
  query MyMeters {
    me {
      quota {
        allowedProfiles
      }
      meters {
        code
        series
        used
        limit
      }
    }
  }
`);

export function MyQuota() {
  const t = useQuotaTexts();
  const common = useCommon();
  const format = useFormat();
  const { isAdmin, settings } = useSession();
  const query = useLiveQuery(MyMeters, {}, ["JOBS", "CONFIG"], { everyMs: 30_000 });
  const [isAsking, setAsking] = useState(false);
  const ask = !isAdmin && (
    <Button size="compact-sm" variant="subtle" onClick={() => setAsking(true)}>
      {t("askShort")}
    </Button>
  );

  return (
    <Panel title={t("title")} actions={ask}>
      <Loaded query={query}>
        {({ me: { quota, meters } }) => (
          <Stack gap="sm">
            {(isAdmin || quota) &&
              meters?.map(({ code, series, used, limit }) => {
                const label = [t(code as Parameters<typeof t>[0]), series].filter(Boolean).join(" · ");
                if (limit == null || isAdmin) {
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
            {!isAdmin && !!quota?.allowedProfiles.length && (
              <Text size="sm" c="dimmed">
                {t("profiles")}: {quota.allowedProfiles.join(", ")}
              </Text>
            )}
            {(isAdmin || !quota) && (
              <Text size={isAdmin ? "xs" : "sm"} c="dimmed">
                {t(isAdmin ? "exempt" : settings.enforce ? "noQuota" : "noQuotaSoft")}
              </Text>
            )}
          </Stack>
        )}
      </Loaded>
      <Suspense>{isAsking && <RequestDialog onClose={() => setAsking(false)} />}</Suspense>
    </Panel>
  );
}
