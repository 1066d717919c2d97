import { Group, SegmentedControl, Text } from "@mantine/core";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { MyQuota } from "@/quota/MyQuota";
import { Columns } from "@/ui/Columns";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { TeamLabel } from "@/ui/TeamLabel";
import { useUrlState } from "@/ui/urlState";
import { useTexts as useTeamTexts } from "../teams/texts";
import { Install } from "./Install";
import { NotificationChoices } from "./NotificationChoices";
import { Password } from "./Password";
import { RunDirectories } from "./RunDirectories";
import { useTexts } from "./texts";
import { Tokens } from "./Tokens";

const MyMemberships = graphql(`
  query MyMemberships {
    me {
      memberships {
        role
        team {
          key
        }
      }
    }
  }
`);

export default function AccountPage() {
  const t = useTexts();
  const common = useCommon();
  const { me, isAuditor } = useSession();
  const [{ tab }, setUrl] = useUrlState({ tab: "access" });
  const shown = (["access", "notifications", "storage"] as const).filter((each) => !isAuditor || each !== "storage");
  const tabs = (
    <SegmentedControl
      value={tab}
      onChange={(value) => setUrl({ tab: value })}
      data={shown.map((value) => ({ value, label: t(`tab.${value}`) }))}
    />
  );
  const who = [me.displayName, me.username, common(`role.${me.role}`)].filter(Boolean).join(" · ");
  return (
    <Page title={t("title")} description={who} actions={tabs}>
      <Columns
        side={
          isAuditor ? (
            <Panel title={common("role.AUDITOR")}>
              <Text size="sm" c="dimmed">
                {t("auditor")}
              </Text>
            </Panel>
          ) : (
            <>
              <MyQuota />
              <MyTeams />
            </>
          )
        }
      >
        {tab === "storage" && !isAuditor ? (
          <RunDirectories />
        ) : tab === "notifications" ? (
          <NotificationChoices />
        ) : (
          <>
            <Install />
            <Tokens />
            <Password />
          </>
        )}
      </Columns>
    </Page>
  );
}

function MyTeams() {
  const t = useTexts();
  const teamTexts = useTeamTexts();
  const query = useLiveQuery(MyMemberships, {}, ["CONFIG"]);
  return (
    <Panel title={t("myTeams")}>
      <Loaded query={query}>
        {({ me: { memberships } }) =>
          memberships.length === 0 ? (
            <Text size="sm" c="dimmed">
              {t("noTeams")}
            </Text>
          ) : (
            memberships.map(({ team, role }) => (
              <Group key={team.key} justify="space-between" fz="sm">
                <TeamLabel team={team.key} />
                <Pill>{teamTexts(`role.${role}`)}</Pill>
              </Group>
            ))
          )
        }
      </Loaded>
    </Panel>
  );
}
