import { Checkbox, Stack, type TextInputProps } from "@mantine/core";
import { useSession } from "@/api/session";
import type { FormState } from "@/ui/Form";
import { TimeInput } from "@/ui/Inputs";
import type { EndDraft } from "./change";
import { keyOf, useRaiseWording, type Raise } from "./raises";
import { useRaiseTexts } from "./raiseTexts";

export function UntilInput(props: TextInputProps) {
  const t = useRaiseTexts();
  const { timezone } = useSession().settings;
  return <TimeInput label={t("until", { zone: timezone })} description={t("untilHelp")} {...props} />;
}

interface EndFieldsProps {
  form: Pick<FormState<EndDraft>, "values" | "field">;
  raises: readonly Raise[];
}

/** When a change of a quota ends, and which of the raises in force it takes along. */
export function EndFields({ form, raises }: EndFieldsProps) {
  const t = useRaiseTexts();
  const { labelled } = useRaiseWording();
  const { until } = form.values;
  // The server takes a series' limit that is repeated with no end as untouched.
  const barred = until ? [] : raises.filter(({ series }) => series).map(keyOf);
  return (
    <>
      <UntilInput {...form.field("until")} />
      {raises.length > 0 && (
        <Checkbox.Group
          label={t("inForce")}
          description={t(until ? "tickToExtend" : "tickToKeep")}
          {...form.field("renewed")}
          value={form.values.renewed.filter((key) => !barred.includes(key))}
        >
          <Stack gap="xs" my="xs">
            {raises.map((raise) => (
              <Checkbox
                key={keyOf(raise)}
                value={keyOf(raise)}
                label={labelled(raise)}
                disabled={barred.includes(keyOf(raise))}
              />
            ))}
          </Stack>
        </Checkbox.Group>
      )}
    </>
  );
}
