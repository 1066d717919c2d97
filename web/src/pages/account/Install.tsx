import { Stack } from "@mantine/core";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import { Copyable } from "@/ui/Copyable";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { useTexts } from "./texts";

const InstallLine = graphql(`
  query InstallLine {
    client {
      installLine
    }
  }
`);

export function Install() {
  const t = useTexts();
  const query = useLiveQuery(InstallLine, {}, []);
  return (
    <Panel title={t("install")} description={t("installBody")}>
      <Loaded query={query}>
        {({ client }) => (
          <Stack gap="xs">
            <Copyable text={client.installLine} />
            <Copyable text={`allot login ${location.origin}`} />
          </Stack>
        )}
      </Loaded>
    </Panel>
  );
}
