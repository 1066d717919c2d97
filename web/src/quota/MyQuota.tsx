import { Button, Stack, Text } from "@mantine/core";
import { lazy, Suspense, useState } from "react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import { Reading } from "@/ui/Figures";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { QuotaMeters } from "./QuotaMeters";
import { useQuotaTexts } from "./texts";

// The overview is in the first load, and needs no inputs until this opens.
const RequestDialog = lazy(async () => ({ default: (await import("./QuotaRequestDialog")).QuotaRequestDialog }));

const MyMeters = graphql(`
  query MyMeters {
    me {
      quota {
        allowedProfiles
      }
      raises {
        ...RaisedLimit
      }
      standing {
        gpuHours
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
        {({ me: { quota, raises, meters, standing } }) => (
          <Stack gap="sm">
            {(isAdmin || quota) && meters && (
              <QuotaMeters
                meters={isAdmin ? meters.map((meter) => ({ ...meter, limit: null })) : meters}
                raises={isAdmin ? [] : (raises ?? [])}
              />
            )}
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
            {standing && <Reading label={t("recent")} text={format.number(standing.gpuHours)} note={t("recentHelp")} />}
          </Stack>
        )}
      </Loaded>
      <Suspense>{isAsking && <RequestDialog onClose={() => setAsking(false)} />}</Suspense>
    </Panel>
  );
}
