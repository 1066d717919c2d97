import { Anchor, Group } from "@mantine/core";
import { Link } from "react-router";
import type { DependencyFragment } from "@/gql/graphql";
import { useTexts } from "@/reasons/texts";
import { arrayPath } from "./arrays";

/** Links to the jobs and arrays that a job waits for. */
export function Dependencies({ list }: { list: DependencyFragment[] }) {
  const t = useTexts();
  return (
    <Group gap="2px 10px" fz="sm" mah="12rem" style={{ overflowY: "auto" }}>
      {list.map(({ id, isArray }) => (
        <Anchor key={`${id}${isArray}`} component={Link} to={isArray ? arrayPath(id) : `/jobs/${id}`} inherit>
          {t(isArray ? "arrayLink" : "jobLink", { id })}
        </Anchor>
      ))}
    </Group>
  );
}
