import { Text } from "@mantine/core";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import { QueuePreview } from "@/previews/QueuePreview";
import { ConfirmDialog } from "@/ui/Form";
import { useTexts } from "./texts";

export const UpdateSettings = graphql(`
  mutation UpdateSettings($input: SettingsInput!) {
    updateSettings(input: $input) {
      enforce
    }
  }
`);

/** The two settings that can pause or hold jobs at once are switched only after showing which. */
export function SwitchDialog({
  name,
  turnOn,
  onClose,
}: {
  name: "enforce" | "preemption";
  turnOn: boolean;
  onClose: () => void;
}) {
  const t = useTexts();
  const input = { [name]: turnOn };
  const label = t(`${name}.${turnOn ? "on" : "off"}`);
  return (
    <ConfirmDialog
      title={label}
      size="lg"
      confirmLabel={label}
      onConfirm={() => request(UpdateSettings, { input })}
      onClose={onClose}
    >
      <Text size="sm">{t(`${name}Help`)}</Text>
      <QueuePreview change={{ settings: input }} />
    </ConfirmDialog>
  );
}
