import { Box, Group } from "@mantine/core";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { TeamStandingFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { useStandingTexts } from "@/standing/texts";
import { Dim, Nested, Noted } from "@/ui/Cells";
import { DataTable } from "@/ui/DataTable";
import { Meter } from "@/ui/Figures";
import { Pill } from "@/ui/Pill";
import { TeamLabel } from "@/ui/TeamLabel";
import { SpendMeter } from "./SpendMeter";
import { useTexts } from "./texts";

graphql(`
  fragment TeamStanding on Team {
    key
    path
    myRole
    monthlyBudget
    spentThisMonth
    standing {
      ratio
    }
    members {
      username
    }
    share {
      guarantee
      inUse
      borrowed
      lent
    }
  }
`);

/** `teams` are in the order of the tree. */
export function TeamTree({ teams }: { teams: TeamStandingFragment[] }) {
  const t = useTexts();
  const standingTexts = useStandingTexts();
  const common = useCommon();
  const format = useFormat();
  const { teamColour, teamName, isLending } = useSession();
  const top = Math.min(...teams.map(({ path }) => path.length));

  const gpus = ({ key, share: { inUse, guarantee } }: TeamStandingFragment) =>
    guarantee == null ? (
      <>
        {format.number(inUse)} <Dim>· {common("noLimit")}</Dim>
      </>
    ) : (
      <Box maw={200} miw={80}>
        <Meter
          bare
          label={`${t("inUse")}: ${teamName(key)}`}
          share={inUse / guarantee}
          colour={teamColour(key)}
          text={common("usedOf", { used: format.number(inUse), limit: format.number(guarantee) })}
        />
      </Box>
    );
  const spending = ({ key, spentThisMonth: spent, monthlyBudget: budget }: TeamStandingFragment) => {
    if (spent == null) return <Dim>–</Dim>;
    if (budget == null) return format.money(spent);
    return (
      <Box maw={230}>
        <SpendMeter label={`${t("budget")}: ${teamName(key)}`} spent={spent} limit={budget} />
      </Box>
    );
  };
  const placeOf = (path: string[], ratio: number) => {
    const siblings = teams.filter((other) => other.path.at(-2) === path.at(-2));
    const place = 1 + siblings.filter((other) => other.standing && other.standing.ratio < ratio).length;
    return siblings.length > 1 && standingTexts("place", { place, of: siblings.length });
  };
  const recentUse = ({ path, standing }: TeamStandingFragment) =>
    standing && <Noted note={placeOf(path, standing.ratio)}>{format.number(standing.ratio)}</Noted>;

  return (
    <DataTable
      label={t("title")}
      rows={teams}
      rowKey={({ key }) => key}
      columns={[
        {
          header: common("team"),
          cell: (team) => (
            <Nested depth={team.path.length - top}>
              <Box miw={0}>
                <TeamLabel team={team.key} />
                <Box hiddenFrom="sm">{team.spentThisMonth != null && spending(team)}</Box>
                {team.standing && (
                  <Box hiddenFrom="sm" fz="xs" c="dimmed">
                    <div>{standingTexts("brief", { hours: format.number(team.standing.ratio) })}</div>
                    {placeOf(team.path, team.standing.ratio)}
                  </Box>
                )}
              </Box>
              {team.myRole && (
                <Box visibleFrom="xs">
                  <Pill tone="info">{t(`role.${team.myRole}`)}</Pill>
                </Box>
              )}
            </Nested>
          ),
        },
        { header: t("inUse"), width: "22%", cell: gpus },
        isLending && {
          header: t("borrowing"),
          from: "md",
          cell: ({ share: { borrowed, lent } }) => (
            <Group gap={4}>
              {borrowed > 0 && <Pill tone="special">{t("borrowedCount", { count: borrowed })}</Pill>}
              {lent > 0 && <Pill tone="good">{t("lentCount", { count: lent })}</Pill>}
              {borrowed + lent === 0 && <Dim>–</Dim>}
            </Group>
          ),
        },
        teams.some(({ standing }) => standing) && { header: standingTexts("ratio"), from: "sm", cell: recentUse },
        { header: t("thisMonth"), width: "24%", from: "sm", cell: spending },
        { header: t("members"), align: "right", from: "sm", cell: ({ members }) => format.number(members.length) },
      ]}
    />
  );
}
