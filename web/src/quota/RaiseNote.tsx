import { Text } from "@mantine/core";
import { keyOf, useRaiseWording, type Raise } from "./raises";

/** A raise in words, under its limit. */
export function RaiseNote({ children }: { children: string }) {
  return (
    <Text size="xs" c="var(--special)" mt={3}>
      {children}
    </Text>
  );
}

/** Each with its limit's name. */
export function RaiseNotes({ raises }: { raises: readonly Raise[] }) {
  const { labelled } = useRaiseWording();
  return raises.map((raise) => <RaiseNote key={keyOf(raise)}>{labelled(raise)}</RaiseNote>);
}
