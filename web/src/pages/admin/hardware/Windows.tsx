import { ActionIcon, Button, Checkbox, Group, Input, Paper, Stack, Text, TextInput } from "@mantine/core";
import { IconPlus, IconTrash } from "@tabler/icons-react";
import { useSession } from "@/api/session";
import { useWeekdayName, WEEK, type Window } from "@/format/windows";
import type { Weekday } from "@/gql/graphql";
import { useTexts } from "./texts";

export function WindowsInput({
  value,
  error,
  onChange,
}: {
  value: Window[];
  error?: string;
  onChange: (windows: Window[]) => void;
}) {
  const t = useTexts();
  const nameOf = useWeekdayName();
  const { timezone } = useSession().settings;
  return (
    <Stack gap="xs" role="group" aria-label={t("windows")}>
      <div>
        <Text size="sm" fw={500}>
          {t("windows")}
        </Text>
        <Text size="xs" c="dimmed">
          {t("windowsHelp", { zone: timezone })}
        </Text>
      </div>
      {value.map((window, index) => {
        const change = (changes: Partial<Window>) => onChange(value.with(index, { ...window, ...changes }));
        // Text, since a time input cannot hold 24:00.
        const time = (name: "from" | "to", label: string) => (
          <TextInput
            label={label}
            size="xs"
            w={80}
            required
            placeholder="08:00"
            error={Boolean(error)}
            value={window[name]}
            onChange={(event) => change({ [name]: event.currentTarget.value.trim() })}
          />
        );
        return (
          <Paper key={index} withBorder p="sm">
            <Group gap="xs" align="flex-end">
              {time("from", t("opens"))}
              {time("to", t("closes"))}
              <ActionIcon
                ml="auto"
                variant="subtle"
                color="gray"
                aria-label={t("removeWindow")}
                onClick={() => onChange(value.toSpliced(index, 1))}
              >
                <IconTrash size={16} />
              </ActionIcon>
            </Group>
            <Checkbox.Group
              label={t("days")}
              size="xs"
              mt="xs"
              value={window.days}
              onChange={(days) => change({ days: days as Weekday[] })}
            >
              <Group gap="8px 16px" mt={4}>
                {WEEK.map((day) => (
                  <Checkbox key={day} value={day} label={nameOf(day)} />
                ))}
              </Group>
            </Checkbox.Group>
          </Paper>
        );
      })}
      {error && <Input.Error>{error}</Input.Error>}
      <Button
        size="xs"
        variant="default"
        w="fit-content"
        leftSection={<IconPlus size={14} />}
        onClick={() => onChange([...value, { days: WEEK, from: "20:00", to: "08:00" }])}
      >
        {t("addWindow")}
      </Button>
    </Stack>
  );
}
