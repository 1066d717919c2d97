import { ActionIcon, Button, Group, NativeSelect, Stack, Text } from "@mantine/core";
import { IconPlus, IconTrash } from "@tabler/icons-react";
import { toDecimal } from "@/format/money";
import type { WhatIfChoicesQuery as Today } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { MoneyInput, QuantityInput } from "@/ui/Inputs";
import { SECTIONS, type Change } from "./changes";
import { useTexts } from "./texts";

type Kind = Change["kind"];

function targetsOf(kind: Kind, { teams, series }: Today) {
  if (SECTIONS[kind] === "settings") return [{ value: "", label: "" }];
  if (SECTIONS[kind] === "teams") return teams.map(({ key, displayName }) => ({ value: key, label: displayName }));
  return series.map(({ id }) => ({ value: id, label: id }));
}

/** Empty where there is none. */
function valueToday(kind: Kind, target: string, { settings, teams, series, rates }: Today): string {
  const team = teams.find(({ key }) => key === target);
  const money = (micros?: string | null) => (micros == null ? "" : toDecimal(micros));
  switch (kind) {
    case "guarantee":
      return String(team?.quota?.maxConcurrentGpus ?? "");
    case "budget":
      return money(team?.monthlyBudget);
    case "nodes":
      return String(series.find(({ id }) => id === target)?.nodes.length ?? "");
    case "price":
      return money(rates.find((rate) => rate.series === target && rate.inForce)?.pricePerHour);
    default:
      return String(settings[kind]);
  }
}

/** A switch starts flipped, and a number as it is today. */
export function newChange(kind: Kind, today: Today, target = targetsOf(kind, today)[0]!.value): Change {
  const value = valueToday(kind, target, today);
  return { kind, target, value: SECTIONS[kind] === "settings" ? String(value !== "true") : value };
}

export function ChangeRows({
  today,
  value: changes,
  onChange,
}: {
  today: Today;
  value: Change[];
  onChange: (changes: Change[]) => void;
}) {
  const t = useTexts();
  const common = useCommon();
  const kinds = (Object.keys(SECTIONS) as Kind[]).filter((kind) => targetsOf(kind, today).length > 0);
  const switches = [
    { value: "true", label: t("on") },
    { value: "false", label: t("off") },
  ];
  return (
    <Stack gap="xs">
      {changes.map((change, index) => {
        const { kind, target, value } = change;
        const section = SECTIONS[kind];
        const put = (next: Change) => onChange(changes.with(index, next));
        const setValue = (text: string | number) => put({ ...change, value: String(text) });
        const input = { "aria-label": t("value"), value, w: 170 };
        const typed = {
          ...input,
          required: section !== "teams",
          placeholder: section === "teams" ? common("noLimit") : undefined,
        };
        const was = valueToday(kind, target, today);
        return (
          <Group key={index} gap="xs" role="group" aria-label={`${t("change")} ${index + 1}`}>
            <NativeSelect
              aria-label={t("change")}
              w={210}
              value={kind}
              data={kinds.map((each) => ({ value: each, label: t(`kind.${each}`) }))}
              onChange={(event) => put(newChange(event.currentTarget.value as Kind, today))}
            />
            {section !== "settings" && (
              <NativeSelect
                aria-label={common(section === "teams" ? "team" : "series")}
                w={190}
                value={target}
                data={targetsOf(kind, today)}
                onChange={(event) => put(newChange(kind, today, event.currentTarget.value))}
              />
            )}
            {section === "settings" ? (
              <NativeSelect {...input} data={switches} onChange={(event) => setValue(event.currentTarget.value)} />
            ) : kind === "budget" || kind === "price" ? (
              <MoneyInput {...typed} onChange={(event) => setValue(event.currentTarget.value)} />
            ) : (
              <QuantityInput {...typed} onChange={setValue} />
            )}
            <Text size="sm" c="dimmed">
              {t("now", { value: switches.find((each) => each.value === was)?.label ?? (was || common("none")) })}
            </Text>
            {changes.length > 1 && (
              <ActionIcon
                ml="auto"
                variant="subtle"
                color="gray"
                aria-label={t("removeChange")}
                onClick={() => onChange(changes.toSpliced(index, 1))}
              >
                <IconTrash size={16} />
              </ActionIcon>
            )}
          </Group>
        );
      })}
      <Button
        size="xs"
        variant="default"
        w="fit-content"
        leftSection={<IconPlus size={14} />}
        onClick={() => onChange([...changes, newChange(kinds[2] ?? "enforce", today)])}
      >
        {t("addChange")}
      </Button>
    </Stack>
  );
}
