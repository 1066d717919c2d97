import { Button, Group, SimpleGrid } from "@mantine/core";
import { IconUsersGroup } from "@tabler/icons-react";
import { Link, useParams } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { TeamDetailFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { StandingPanel } from "@/standing/StandingPanel";
import { Callout } from "@/ui/Callout";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { Stat } from "@/ui/Figures";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { TeamLabel } from "@/ui/TeamLabel";
import { Budget } from "./Budget";
import { Chat } from "./Chat";
import { Grants } from "./Grants";
import { Members } from "./Members";
import { Projects } from "./Projects";
import { Quota } from "./Quota";
import { TeamTree } from "./TeamTree";
import { useTexts } from "./texts";
import { WaitingJobs } from "./WaitingJobs";

graphql(`
  fragment TeamDetail on Team {
    key
    archived
    myRole
    canManage
    canOrderJobs
    canSeeMoney
    costCentre
    monthlyBudget
    spentThisMonth
    spentBudgets
    budgetRaise {
      usual
      until
    }
    runRate {
      perHour
      runsOutAt
    }
    parent {
      key
    }
    quota {
      ...QuotaLimits
    }
    raises {
      ...RaisedLimit
    }
    meters {
      code
      series
      limit
      used
    }
    share {
      guarantee
      inUse
      borrowed
      lent
    }
    shares {
      series
      guarantee
      inUse
      borrowed
      lent
    }
    standing {
      ...RecentUse
    }
    members {
      username
      displayName
      role
      enabled
      maxGpus
      gpusInUse
    }
    projects(includeArchived: true) {
      name
      archived
    }
    children {
      ...TeamStanding
    }
  }
`);

const OneTeam = graphql(`
  query OneTeam($key: String!) {
    revision
    team(key: $key) {
      ...TeamDetail
    }
  }
`);

export default function TeamPage() {
  const t = useTexts();
  const key = useParams().key!;
  const { teamName } = useSession();
  const query = useLiveQuery(OneTeam, { key }, ["CONFIG", "JOBS", "HISTORY"], { everyMs: 30_000 });
  const team = query.isStale ? undefined : query.data?.team;
  const link = (to: string, label: string) => (
    <Button component={Link} to={to} variant="default">
      {label}
    </Button>
  );
  const description = team && (team.parent || team.costCentre) && (
    <Group gap="2px 16px">
      {team.parent && (
        <Group gap={7}>
          {t("partOf")} <TeamLabel team={team.parent.key} />
        </Group>
      )}
      {team.costCentre && t("costCentre", { name: team.costCentre })}
    </Group>
  );
  const actions = team && (
    <>
      {link(`/queue?team=${key}`, t("jobs"))}
      {link(`/usage?team=${key}&by=user`, t("usage"))}
      {team.canSeeMoney && link(`/billing?team=${key}&by=project`, t("bill"))}
    </>
  );
  return (
    <Page
      title={teamName(key)}
      badge={team?.archived && <Pill>{t("archived")}</Pill>}
      description={description}
      actions={actions}
    >
      <Loaded query={query}>
        {({ team: found }) =>
          found ? (
            <Team key={found.key} team={found} />
          ) : (
            <Panel>
              <Empty icon={IconUsersGroup} title={t("missing")} action={link("/teams", t("allTeams"))} />
            </Panel>
          )
        }
      </Loaded>
    </Page>
  );
}

function Team({ team }: { team: TeamDetailFragment }) {
  const t = useTexts();
  const common = useCommon();
  const format = useFormat();
  const { isAdmin, isLending, settings, teamName } = useSession();
  const { share, quota, spentThisMonth: spent, monthlyBudget: budget } = team;
  const limitName = t(isLending ? "guarantee" : "gpuLimit");
  const limit = (gpus?: number | null) => (gpus == null ? common("noLimit") : format.number(gpus));
  const mayBorrow = quota?.borrowLimit == null ? t("mayBorrowAny") : t("mayBorrow", { count: quota.borrowLimit });
  return (
    <>
      {settings.enforce &&
        team.spentBudgets.map((key) => (
          <Callout key={key} tone="bad" title={t(key === team.key ? "usedUp" : "usedUpAbove", { name: teamName(key) })}>
            {t("usedUpBody")}
          </Callout>
        ))}
      <SimpleGrid cols={{ base: 2, md: spent == null ? 3 : 4 }}>
        <Stat label={t("inUse")} value={format.number(share.inUse)} note={`${limitName}: ${limit(share.guarantee)}`} />
        <Stat
          label={t("borrowed")}
          value={format.number(share.borrowed)}
          note={isLending ? mayBorrow : t("borrowingOff")}
        />
        <Stat label={t("lent")} value={format.number(share.lent)} note={t(isLending ? "lentNote" : "borrowingOff")} />
        {spent != null && (
          <Stat
            label={t("thisMonth")}
            value={format.money(spent)}
            note={budget == null ? t("noBudget") : t("ofBudget", { budget: format.money(budget) })}
          />
        )}
      </SimpleGrid>
      {team.canSeeMoney && <Budget team={team} />}
      {team.canSeeMoney && <Grants team={team} />}
      <SimpleGrid cols={{ base: 1, md: team.shares.length ? 2 : 1 }}>
        <Quota team={team} />
        {team.shares.length > 0 && (
          <Panel title={t("bySeries")} flush>
            <DataTable
              label={t("bySeries")}
              rows={team.shares}
              rowKey={({ series }) => series!}
              columns={[
                { header: common("series"), cell: ({ series }) => series },
                { header: limitName, align: "right", cell: ({ guarantee }) => limit(guarantee) },
                { header: t("inUse"), align: "right", cell: ({ inUse }) => format.number(inUse) },
                isLending && {
                  header: t("borrowed"),
                  align: "right",
                  cell: ({ borrowed }) => format.number(borrowed),
                },
                isLending && {
                  header: t("lent"),
                  align: "right",
                  from: "xs",
                  cell: ({ lent }) => format.number(lent),
                },
              ]}
            />
          </Panel>
        )}
      </SimpleGrid>
      {team.canOrderJobs && <WaitingJobs team={team.key} />}
      {team.standing && <StandingPanel teams={[team.standing]} />}
      {team.children.length > 0 && (
        <Panel title={t("below")} flush>
          <TeamTree teams={team.children} />
        </Panel>
      )}
      <SimpleGrid cols={{ base: 1, md: 2 }}>
        <Members team={team} />
        <Projects team={team} />
      </SimpleGrid>
      {isAdmin && <Chat team={team.key} />}
    </>
  );
}
