import { Button, Group, NativeSelect, SegmentedControl } from "@mantine/core";
import { IconX } from "@tabler/icons-react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { TeamSelect } from "@/ui/Inputs";
import { PeriodSelect, type Periods } from "./PeriodSelect";
import { GROUPINGS, type Selection } from "./selection";
import { useTexts } from "./texts";

const SeriesIds = graphql(`
  query StatementSeries {
    series {
      id
    }
    settings {
      fiscalYearStart
    }
  }
`);

export function Filters({ selection, months }: { selection: Selection; months?: Periods }) {
  const t = useTexts();
  const common = useCommon();
  const site = useLiveQuery(SeriesIds, {}, ["CONFIG"]).data;
  const series = site?.series ?? [];
  const { set } = selection;
  const { teamName } = useSession();
  function chip(name: "own" | "under" | "project" | "user") {
    if (name === "project" || name === "user") return `${common(name)}: ${selection[name]}`;
    const path = selection.variables.branch!.path.map(teamName).join(" › ");
    return path ? t(name, { path }) : common("noTeam");
  }
  const choose = (name: "team" | "series") => ({
    value: selection[name],
    onChange: (event: { currentTarget: { value: string } }) =>
      set({ [name]: event.currentTarget.value, ...(name === "team" && { own: null, under: null }) }),
  });
  return (
    <Group gap="xs">
      <PeriodSelect
        chosen={selection.period}
        shown={months}
        fiscalYearStart={site?.settings.fiscalYearStart ?? 1}
        onChange={(period) => set({ period })}
      />
      <TeamSelect aria-label={common("team")} nothing={t("allTeams")} withArchived maw={190} {...choose("team")} />
      {(series.length > 1 || selection.series) && (
        <NativeSelect
          aria-label={common("series")}
          data={[{ value: "", label: t("allSeries") }, ...series.map(({ id }) => id)]}
          {...choose("series")}
        />
      )}
      {(["own", "under", "project", "user"] as const)
        .filter((name) => selection[name])
        .map((name) => (
          <Button
            key={name}
            variant="default"
            maw="100%"
            rightSection={<IconX size={14} />}
            title={t("clear", { name: chip(name) })}
            onClick={() => set({ [name]: null })}
          >
            {chip(name)}
          </Button>
        ))}
      <SegmentedControl
        ml={{ sm: "auto" }}
        maw="100%"
        style={{ overflowX: "auto" }}
        aria-label={t("groupBy")}
        value={selection.by}
        onChange={(by) => set({ by })}
        data={GROUPINGS.map((value) => ({ value, label: t(`by.${value}`) }))}
      />
    </Group>
  );
}
