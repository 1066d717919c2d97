import { ActionIcon, Button, Group, NativeSelect, Stack, Text, TextInput } from "@mantine/core";
import { IconPlus, IconTrash } from "@tabler/icons-react";
import { toDecimal } from "@/format/money";
import type { WhatIfChoicesQuery as Today } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { MoneyInput, QuantityInput } from "@/ui/Inputs";
import { CHOICES, SECTIONS, SHORT_WAITS, type Change } from "./changes";
import { useTexts } from "./texts";

type Kind = Change["kind"];

const choicesOf = (kind: Kind) => (kind in CHOICES ? CHOICES[kind as keyof typeof CHOICES] : undefined);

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
      return String(settings[kind]).toLowerCase().replaceAll("_", "-");
  }
}

/** A choice starts as another than today's, a turn that is off as a good one, and the rest as they are today. */
export function newChange(kind: Kind, today: Today, target = targetsOf(kind, today)[0]!.value): Change {
  const value = valueToday(kind, target, today);
  if (kind === "turn" && value === "off") return SHORT_WAITS[0]!;
  return { kind, target, value: choicesOf(kind)?.findLast((each) => each !== value) ?? value };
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
  const firstAdded = kinds.find((kind) => SECTIONS[kind] !== "settings") ?? "enforce";
  return (
    <Stack gap="xs">
      {changes.map((change, index) => {
        const { kind, target, value } = change;
        const section = SECTIONS[kind];
        const put = (next: Change) => onChange(changes.with(index, next));
        const setValue = (text: string | number) => put({ ...change, value: String(text) });
        const input = { "aria-label": t("value"), value, w: 210 };
        const typed = {
          ...input,
          required: section !== "teams",
          placeholder: section === "teams" ? common("noLimit") : undefined,
        };
        const choices = choicesOf(kind)?.map((each) => ({ value: each, label: t(`value.${each}`) }));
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
            {choices ? (
              <NativeSelect {...input} data={choices} onChange={(event) => setValue(event.currentTarget.value)} />
            ) : section === "settings" ? (
              <TextInput {...typed} autoComplete="off" onChange={(event) => setValue(event.currentTarget.value)} />
            ) : kind === "budget" || kind === "price" ? (
              <MoneyInput {...typed} onChange={(event) => setValue(event.currentTarget.value)} />
            ) : (
              <QuantityInput {...typed} onChange={setValue} />
            )}
            <Text size="sm" c="dimmed" flex="1 1 7rem">
              {t("now", { value: choices?.find((each) => each.value === was)?.label ?? (was || common("none")) })}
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
        onClick={() => onChange([...changes, newChange(firstAdded, today)])}
      >
        {t("addChange")}
      </Button>
    </Stack>
  );
}
