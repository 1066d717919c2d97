import { Button } from "@mantine/core";
import { IconFolderOff, IconServer2 } from "@tabler/icons-react";
import { Link, useSearchParams } from "react-router";
import { useLiveQuery } from "@/api/live";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import { Empty } from "@/ui/Empty";
import { Loaded } from "@/ui/Loaded";
import { Page, Panel } from "@/ui/Page";
import { Refusals } from "./Refusals";
import { SubmitForm } from "./SubmitForm";
import { useTexts } from "./texts";

const SubmitChoices = graphql(`
  query SubmitChoices {
    projects(canSubmit: true, first: 500) {
      nodes {
        name
        team {
          key
        }
      }
    }
    profiles {
      id
      series
      gpus
      named
      resumable
    }
    scheduler {
      backend
    }
    settings {
      gracePeriod
    }
  }
`);

const JobToCopy = graphql(`
  query JobToCopy($id: ID!) {
    job(id: $id) {
      name
      project
      profile
      gpus
      nodes
      cpus
      memoryGb
      labels
      noBorrow
      resumable
      waitForQuota
      timeLimitSeconds
      graceSeconds
      interactive
      beginAt
      runDirOf
      arrayIndex
      array {
        name
        throttle
      }
      after {
        ...Dependency
      }
      launch {
        command
        envNames
        image
        mode
        hasRuntimeEnv
        workdir
        output
        hasUpload
      }
    }
  }
`);

export default function SubmitPage() {
  const t = useTexts();
  const { isAdmin } = useSession();
  const id = useSearchParams()[0].get("from") ?? "";
  const choices = useLiveQuery(SubmitChoices, {}, ["CONFIG"]);
  const original = useLiveQuery(JobToCopy, { id }, [], { skip: !id });
  const addSeries = isAdmin && (
    <Button component={Link} to="/admin/hardware">
      {t("addSeries")}
    </Button>
  );

  return (
    <Page title={t("title")} description={t("description")}>
      <Loaded query={choices}>
        {(data) => {
          if (data.profiles.length === 0) {
            return (
              <Panel>
                <Empty icon={IconServer2} title={t("noGpus")} action={addSeries}>
                  {t("noGpusBody")}
                </Empty>
              </Panel>
            );
          }
          if (data.projects.nodes.length === 0) {
            return (
              <Panel>
                <Empty icon={IconFolderOff} title={t("noProjects")}>
                  {t("noProjectsBody")}
                </Empty>
              </Panel>
            );
          }
          if (!id) return <SubmitForm choices={data} />;
          return <Loaded query={original}>{({ job }) => <SubmitForm key={id} choices={data} original={job} />}</Loaded>;
        }}
      </Loaded>
      <Refusals />
    </Page>
  );
}
