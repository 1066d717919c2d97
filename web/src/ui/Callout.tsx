import { Box, Group } from "@mantine/core";
import { IconAlertTriangle, IconCircleCheck, IconInfoCircle, type Icon } from "@tabler/icons-react";
import type { ReactNode } from "react";
import type { Tone } from "./Pill";
import classes from "./ui.module.css";

interface CalloutProps {
  tone?: Tone;
  icon?: Icon;
  title?: string;
  action?: ReactNode;
  role?: "alert" | "status";
  children?: ReactNode;
}

const ICONS: Partial<Record<Tone, Icon>> = { good: IconCircleCheck, warn: IconAlertTriangle, bad: IconAlertTriangle };

/** Something that the reader should not miss. */
export function Callout({ tone = "info", icon, title, action, role, children }: CalloutProps) {
  const Picture = icon ?? ICONS[tone] ?? IconInfoCircle;
  return (
    <div className={classes.callout} data-tone={tone} role={role}>
      <Picture size={17} aria-hidden />
      <Group flex={1} miw={0} gap="4px 16px" justify="space-between">
        <Box flex="1 1 14rem" miw={0}>
          {title && <strong>{title} </strong>}
          {children}
        </Box>
        {action}
      </Group>
    </div>
  );
}
