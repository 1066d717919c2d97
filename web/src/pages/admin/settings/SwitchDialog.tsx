import { Text } from "@mantine/core";
import { request } from "@/api/client";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { QueuePreview } from "@/previews/QueuePreview";
import { Callout } from "@/ui/Callout";
import { ConfirmDialog } from "@/ui/Form";
import { useTexts } from "./texts";

export const UpdateSettings = graphql(`
  mutation UpdateSettings($input: SettingsInput!) {
    updateSettings(input: $input) {
      enforce
    }
  }
`);

export function NeedsEnforcement() {
  const t = useTexts();
  return !useSession().settings.enforce && <Callout tone="warn">{t("needsEnforcement")}</Callout>;
}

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
      {input.preemption && <NeedsEnforcement />}
      <QueuePreview change={{ settings: input }} />
    </ConfirmDialog>
  );
}
