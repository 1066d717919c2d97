import { graphql } from "@/gql";
import type { MachinesFragment } from "@/gql/graphql";
import { Callout } from "@/ui/Callout";
import { Copyable } from "@/ui/Copyable";
import { Panel } from "@/ui/Page";
import { useTexts } from "./texts";

graphql(`
  fragment Machines on Isolation {
    limits
    nodesWithoutSystemd
    nodesElsewhere
    joinCommand
  }
`);

const NAMES_SHOWN = 5;
const some = (names: string[]) => names.slice(0, NAMES_SHOWN).join(", ") + (names.length > NAMES_SHOWN ? " …" : "");

/** What the nodes cannot do, and how to add another. */
export function Machines({ limits, nodesWithoutSystemd, nodesElsewhere, joinCommand }: MachinesFragment) {
  const t = useTexts();
  return (
    <>
      {nodesElsewhere.length > 0 && (
        <Callout tone="warn" title={t("elsewhere")}>
          {t("elsewhereBody", { nodes: some(nodesElsewhere) })}
        </Callout>
      )}
      {(limits === "SHARED_ACCOUNT" || limits === "NO_SYSTEMD") && (
        <Callout title={t("limits.title")}>{t(`limits.${limits}`, { nodes: some(nodesWithoutSystemd) })}</Callout>
      )}
      {joinCommand && (
        <Panel title={t("join")} description={t("joinHelp")}>
          <Copyable text={joinCommand} />
        </Panel>
      )}
    </>
  );
}
