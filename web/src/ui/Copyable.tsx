import { ActionIcon, Group } from "@mantine/core";
import { useClipboard } from "@mantine/hooks";
import { IconCheck, IconCopy } from "@tabler/icons-react";
import { useCommon } from "@/i18n/common";
import classes from "./ui.module.css";

/** A command, link or secret. Browsers allow the button only over HTTPS and on localhost. */
export function Copyable({ text }: { text: string }) {
  const t = useCommon();
  const { copy, copied } = useClipboard();
  return (
    <Group className={classes.copyable} justify="space-between" wrap="nowrap" gap="xs" mih={40}>
      <code>{text}</code>
      {isSecureContext && (
        <ActionIcon variant="subtle" color="gray" aria-label={t(copied ? "copied" : "copy")} onClick={() => copy(text)}>
          {copied ? <IconCheck size={16} /> : <IconCopy size={16} />}
        </ActionIcon>
      )}
    </Group>
  );
}
