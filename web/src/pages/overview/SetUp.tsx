import { Button, Text } from "@mantine/core";
import { Link } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import classes from "./overview.module.css";
import { useTexts } from "./texts";

const SetUpProgress = graphql(`
  query SetUpProgress {
    rates {
      series
    }
    users(first: 1) {
      totalCount
    }
    jobs(first: 1) {
      nodes {
        id
      }
    }
  }
`);

/** An empty installation's next step. It goes once there are GPUs, a job, a team or a second person, and a price
 * or enforcement. */
export function SetUp({ hasGpus }: { hasGpus: boolean }) {
  const t = useTexts();
  const { teams, settings } = useSession();
  const hasTeams = teams.length > 0;
  const { data } = useLiveQuery(SetUpProgress, {}, ["CONFIG", "JOBS"]);
  if (!data) return null;
  const [hasJobs, hasUsers] = [data.jobs.nodes.length > 0, data.users.totalCount > 1];
  const hasPrices = data.rates.length > 0;
  if (hasGpus && hasJobs && (hasTeams || hasUsers) && (hasPrices || settings.enforce)) return null;

  const steps = [
    { name: "hardware", to: "/admin/hardware", isDone: hasGpus },
    { name: "job", to: "/submit", isDone: hasJobs },
    { name: "teams", to: "/admin/teams", isDone: hasTeams },
    { name: "users", to: "/admin/users", isDone: hasUsers },
    { name: "prices", to: "/admin/prices", isDone: hasPrices },
    { name: "enforce", to: "/admin/settings", isDone: settings.enforce },
  ] as const;
  const next = steps.find((step) => !step.isDone)?.name;

  return (
    <Panel title={t("setUp")} description={t("setUpBody")}>
      <ol className={classes.steps}>
        {steps.map(({ name, to, isDone }, index) => (
          <li key={name} aria-current={name === next ? "step" : undefined}>
            <Text fw={600}>
              {index + 1}. {t(`step.${name}`)}
            </Text>
            <Text size="sm" c="dimmed" flex={1} mb={8}>
              {t(`why.${name}`)}
            </Text>
            {isDone ? (
              <Pill tone="good">{t("done")}</Pill>
            ) : (
              <Button component={Link} to={to} size="xs" variant={name === next ? "filled" : "default"}>
                {t(`do.${name}`)}
              </Button>
            )}
          </li>
        ))}
      </ol>
    </Panel>
  );
}
