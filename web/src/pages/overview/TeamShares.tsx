import { Box, Group, Stack, Text } from "@mantine/core";
import { IconUsersGroup } from "@tabler/icons-react";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { TeamBarFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { Empty } from "@/ui/Empty";
import { Panel } from "@/ui/Page";
import { TeamLabel } from "@/ui/TeamLabel";
import classes from "./overview.module.css";
import { useTexts } from "./texts";

graphql(`
  fragment TeamBar on Team {
    key
    path
    share {
      guarantee
      inUse
      borrowed
      lent
    }
  }
`);

/** A bar for each team, all on one scale: pale is the guarantee, solid what is in use, striped what is borrowed. */
export function TeamShares({ teams }: { teams: TeamBarFragment[] }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { isLending, teamColour } = useSession();
  const scale = Math.max(1, ...teams.flatMap(({ share }) => [share.inUse, share.guarantee ?? 0]));
  const asTree = teams.toSorted((a, b) => (a.path.join(" ") < b.path.join(" ") ? -1 : 1));

  return (
    <Panel title={t(isLending ? "shares" : "sharesCaps")}>
      {teams.length === 0 && (
        <Empty icon={IconUsersGroup} title={t("noTeams")}>
          {t("noTeamsBody")}
        </Empty>
      )}
      <Stack gap="sm">
        {asTree.map(({ key, path, share: { guarantee, inUse, borrowed, lent } }) => {
          const bar = (gpus: number) => ({ width: `${(100 * gpus) / scale}%`, backgroundColor: teamColour(key) });
          const figures = [
            borrowed > 0 && t("borrows", { count: borrowed }),
            lent > 0 && t("lends", { count: lent }),
            guarantee == null && common("noLimit"),
          ];
          return (
            <div key={key}>
              <Group justify="space-between" wrap="nowrap" gap="xs" fz="sm">
                <Box miw={0} flex={1} pl={12 * (path.length - 1)}>
                  <TeamLabel team={key} />
                </Box>
                <Text size="xs" c="dimmed">
                  {figures.filter(Boolean).join(" · ")}
                </Text>
                <span className="figures">
                  {guarantee == null
                    ? format.number(inUse)
                    : common("usedOf", { used: format.number(inUse), limit: format.number(guarantee) })}
                </span>
              </Group>
              <div className={classes.share}>
                <span className={classes.guarantee} style={bar(guarantee ?? 0)} />
                <span style={bar(inUse - borrowed)} />
                <span className="borrowed" style={bar(borrowed)} />
              </div>
            </div>
          );
        })}
      </Stack>
    </Panel>
  );
}
