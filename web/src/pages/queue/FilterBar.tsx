import { Button, Checkbox, Group, NativeSelect, SegmentedControl } from "@mantine/core";
import { IconX } from "@tabler/icons-react";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { SearchInput } from "@/ui/SearchInput";
import { VIEWS, type QueueFilters, type View } from "./filters";
import { useTexts } from "./texts";

const QueueSeries = graphql(`
  query QueueSeries {
    series {
      id
    }
  }
`);

export function FilterBar({ view, values, set }: QueueFilters) {
  const t = useTexts();
  const common = useCommon();
  const { me, teams } = useSession();
  const series = useLiveQuery(QueueSeries, {}, ["CONFIG"]).data?.series ?? [];
  const isMine = values.user === me.username;
  const views = (Object.keys(VIEWS) as View[]).map((value) => ({ value, label: t(`show.${value}`) }));
  const select = (name: "team" | "series", all: string, options: { value: string; label: string }[]) => (
    <NativeSelect
      aria-label={common(name)}
      flex={{ base: "1 1 8rem", sm: "0 1 10rem" }}
      value={values[name]}
      onChange={(event) => set({ [name]: event.currentTarget.value })}
      data={[{ value: "", label: all }, ...options]}
    />
  );

  return (
    <>
      <Group justify="space-between" gap="xs">
        <SegmentedControl visibleFrom="sm" value={view} onChange={(show) => set({ show })} data={views} />
        <NativeSelect
          hiddenFrom="sm"
          aria-label={common("state")}
          value={view}
          onChange={(event) => set({ show: event.currentTarget.value })}
          data={views}
        />
        <Checkbox label={t("onlyMine")} checked={isMine} onChange={() => set({ user: isMine ? "" : me.username })} />
      </Group>
      <Group gap="xs">
        <SearchInput
          label={t("search")}
          value={values.search}
          onChange={(search) => set({ search }, { isTyped: true })}
        />
        {select(
          "team",
          t("allTeams"),
          teams.map((team) => ({ value: team.key, label: team.displayName })),
        )}
        {select(
          "series",
          t("allSeries"),
          series.map(({ id }) => ({ value: id, label: id })),
        )}
        {(["user", "project", "label", "array"] as const)
          .filter((name) => values[name] && !(name === "user" && isMine))
          .map((name) => (
            <Button
              key={name}
              variant="light"
              maw="100%"
              rightSection={<IconX size={14} aria-hidden />}
              onClick={() => set({ [name]: "" })}
            >
              {t(`filter.${name}`, { value: values[name] })}
            </Button>
          ))}
      </Group>
    </>
  );
}
