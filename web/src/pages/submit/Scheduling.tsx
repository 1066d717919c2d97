import { SimpleGrid, TextInput } from "@mantine/core";
import { useSession } from "@/api/session";
import type { FormState } from "@/ui/Form";
import { TimeInput } from "@/ui/Inputs";
import type { Draft } from "./draft";
import { useTexts } from "./texts";

/** The fields that make it an array, or hold it back. */
export function Scheduling({ form }: { form: FormState<Draft> }) {
  const t = useTexts();
  const { timezone } = useSession().settings;
  return (
    <SimpleGrid cols={{ base: 1, sm: 2 }}>
      <TextInput label={t("array")} description={t("arrayHelp")} {...form.field("array")} />
      <TimeInput label={t("beginAt")} description={t("beginAtHelp", { zone: timezone })} {...form.field("beginAt")} />
      <TextInput label={t("after")} description={t("afterHelp")} {...form.field("after")} />
      <TextInput label={t("afterAny")} description={t("afterAnyHelp")} {...form.field("afterAny")} />
    </SimpleGrid>
  );
}
