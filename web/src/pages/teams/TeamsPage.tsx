import { Button, Text } from "@mantine/core";
import { IconUsersGroup } from "@tabler/icons-react";
import { Link } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { useStandingTexts } from "@/standing/texts";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { TeamTree } from "./TeamTree";
import { useTexts } from "./texts";

const TeamStandings = graphql(`
  query TeamStandings {
    teams {
      ...TeamStanding
    }
  }
`);

export default function TeamsPage() {
  const t = useTexts();
  const { isAdmin, settings } = useSession();
  const standingTexts = useStandingTexts();
  const query = useLiveQuery(TeamStandings, {}, ["CONFIG", "JOBS", "HISTORY"], { everyMs: 30_000 });
  const manage = isAdmin && (
    <Button component={Link} to="/admin/teams" variant="default">
      {t("manage")}
    </Button>
  );
  return (
    <Page title={t("title")} description={t("description")} actions={manage}>
      <Panel flush>
        <Loaded query={query}>
          {({ teams }) =>
            teams.length ? (
              <TeamTree teams={teams} />
            ) : (
              <Empty icon={IconUsersGroup} title={t("empty")}>
                {t("emptyBody")}
              </Empty>
            )
          }
        </Loaded>
      </Panel>
      {settings.queuePolicy === "FAIR_SHARE" && (
        <Text size="sm" c="dimmed">
          {standingTexts("ofTeams")}
        </Text>
      )}
    </Page>
  );
}
