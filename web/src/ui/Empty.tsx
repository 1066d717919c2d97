import { Box, Stack, Text } from "@mantine/core";
import type { Icon } from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { Tone } from "./Pill";
import classes from "./ui.module.css";

interface EmptyProps {
  icon: Icon;
  title: string;
  tone?: Tone;
  /** What would appear here, or how to get it. */
  children?: ReactNode;
  action?: ReactNode;
}

export function Empty({ icon: Picture, title, tone = "neutral", children, action }: EmptyProps) {
  return (
    <Stack align="center" gap={4} px="md" py={36} ta="center">
      <div className={classes.emptyIcon} data-tone={tone}>
        <Picture size={22} stroke={1.6} aria-hidden />
      </div>
      <Text fw={600}>{title}</Text>
      {children && (
        <Text size="sm" c="dimmed" maw={420}>
          {children}
        </Text>
      )}
      {action && <Box mt="xs">{action}</Box>}
    </Stack>
  );
}
