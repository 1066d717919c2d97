import { Group } from "@mantine/core";
import type { JobArrayFragment } from "@/gql/graphql";
import { Pill, STATE_TONES } from "@/ui/Pill";
import { countsOf } from "./arrays";
import { useJobTexts } from "./texts";

export function ArrayCounts({ array }: { array: JobArrayFragment }) {
  const t = useJobTexts();
  return (
    <Group gap={4} className="figures">
      {countsOf(array).map(({ name, state, count }) => (
        <Pill key={name} tone={STATE_TONES[state]}>
          {t(`count.${name}`, { count })}
        </Pill>
      ))}
    </Group>
  );
}
