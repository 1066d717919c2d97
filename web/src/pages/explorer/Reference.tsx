import { Anchor, Group, SegmentedControl, Stack, Text } from "@mantine/core";
import {
  getNamedType,
  isEnumType,
  type GraphQLArgument,
  type GraphQLNamedType,
  type GraphQLSchema,
  type GraphQLType,
} from "graphql";
import { useState } from "react";
import { SearchInput } from "@/ui/SearchInput";
import classes from "./explorer.module.css";
import { useTexts } from "./texts";

const ROOTS = ["Query", "Mutation", "Subscription"];

interface Entry {
  name: string;
  description?: string | null;
  type?: GraphQLType;
  args?: readonly GraphQLArgument[];
}

function entriesOf(type: GraphQLNamedType): readonly Entry[] {
  if (isEnumType(type)) return type.getValues();
  return "getFields" in type ? Object.values(type.getFields()) : [];
}

/** The schema's types and fields, with their descriptions. */
export function Reference({ schema }: { schema: GraphQLSchema }) {
  const t = useTexts();
  const [typeName, setTypeName] = useState("Query");
  const [search, setSearch] = useState("");
  const shown = schema.getType(typeName)!;
  const wanted = search.trim().toLowerCase();
  const entries = wanted
    ? Object.values(schema.getTypeMap())
        .filter((type) => !type.name.startsWith("__"))
        .flatMap((type) => entriesOf(type).map((entry) => ({ ...entry, name: `${type.name}.${entry.name}` })))
        .filter((entry) => entry.name.toLowerCase().includes(wanted))
    : entriesOf(shown);

  function open(name: string) {
    setTypeName(name);
    setSearch("");
  }
  const link = (type: GraphQLType) => (
    <Anchor component="button" inherit onClick={() => open(getNamedType(type).name)}>
      {String(type)}
    </Anchor>
  );

  return (
    <Stack gap="xs">
      <Group>
        <SearchInput label={t("find")} value={search} onChange={setSearch} />
      </Group>
      <SegmentedControl size="xs" value={wanted ? "" : typeName} onChange={open} data={ROOTS} />
      {!wanted && (
        <Text size="sm">
          <b>{shown.name}</b> {shown.description}
        </Text>
      )}
      {wanted && entries.length === 0 && <Text c="dimmed">{t("nothingFound")}</Text>}
      <div key={typeName} className={classes.reference} tabIndex={0} role="group" aria-label={t("schema")}>
        {entries.map(({ name, description, type, args }) => (
          <div key={name} className={classes.entry}>
            <code>
              <b>{name}</b>
              {type && <>: {link(type)}</>}
            </code>
            <Text inherit c="dimmed">
              {description}
            </Text>
            {args?.map((arg) => (
              <Text key={arg.name} inherit pl="sm" mt={4}>
                <code>
                  {arg.name}: {link(arg.type)}
                </code>{" "}
                <Text span inherit c="dimmed">
                  {arg.description}
                </Text>
              </Text>
            ))}
          </div>
        ))}
      </div>
    </Stack>
  );
}
