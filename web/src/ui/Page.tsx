import { Box, Group, Stack, Text, Title } from "@mantine/core";
import { useDocumentTitle } from "@mantine/hooks";
import type { ReactNode } from "react";
import classes from "./ui.module.css";

interface PageProps {
  title: string;
  /** Beside the title, such as a state. */
  badge?: ReactNode;
  description?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, badge, description, actions, children }: PageProps) {
  useDocumentTitle(`${title} · Allotment`);
  return (
    <Stack gap="md">
      <Group justify="space-between" align="flex-end" gap="sm" mb={4}>
        <Box miw={0} flex="1 1 16rem">
          <Group gap="sm">
            <Title order={1} miw={0}>
              {title}
            </Title>
            {badge}
          </Group>
          {description && (
            <Text component="div" c="dimmed" mt={2}>
              {description}
            </Text>
          )}
        </Box>
        {actions && <Group gap="xs">{actions}</Group>}
      </Group>
      {children}
    </Stack>
  );
}

interface PanelProps {
  title?: string;
  description?: ReactNode;
  actions?: ReactNode;
  /** No padding around the content: for tables and lists. */
  flush?: boolean;
  children: ReactNode;
}

export function Panel({ title, description, actions, flush, children }: PanelProps) {
  return (
    <section className={classes.panel} aria-label={title}>
      {title && (
        <Group className={classes.panelHead} justify="space-between" align="flex-start" gap="xs">
          <Box miw={0} flex={description ? "1 1 13rem" : "1 1 8rem"}>
            <Title order={2}>{title}</Title>
            {description && (
              <Text component="div" size="sm" c="dimmed">
                {description}
              </Text>
            )}
          </Box>
          {actions && <Group gap="xs">{actions}</Group>}
        </Group>
      )}
      <div className={classes.panelBody} data-flush={flush || undefined}>
        {children}
      </div>
    </section>
  );
}
