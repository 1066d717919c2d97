import { TextInput } from "@mantine/core";
import { useDebouncedCallback } from "@mantine/hooks";
import { IconSearch } from "@tabler/icons-react";
import { useState } from "react";

interface SearchInputProps {
  label: string;
  value: string;
  /** Called once typing rests. */
  onChange: (value: string) => void;
}

export function SearchInput({ label, value, onChange }: SearchInputProps) {
  const [draft, setDraft] = useState<string | null>(null);
  const report = useDebouncedCallback(onChange, 250);
  if (draft === value) setDraft(null);
  return (
    <TextInput
      type="search"
      aria-label={label}
      placeholder={label}
      leftSection={<IconSearch size={15} aria-hidden />}
      flex="1 1 13rem"
      value={draft ?? value}
      onChange={({ currentTarget }) => {
        setDraft(currentTarget.value);
        report(currentTarget.value);
      }}
    />
  );
}
