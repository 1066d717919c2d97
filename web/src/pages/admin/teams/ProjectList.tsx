import { Text } from "@mantine/core";
import { IconFolderSearch } from "@tabler/icons-react";
import { request } from "@/api/client";
import { useLiveQuery } from "@/api/live";
import { graphql } from "@/gql";
import { useCommon } from "@/i18n/common";
import { NewGrantDialog } from "@/pages/teams/GrantDialogs";
import { useGrantTexts } from "@/pages/teams/grantTexts";
import { ProjectName, useArchiveItem } from "@/pages/teams/Projects";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { ConfirmDialog, FormDialog, useForm } from "@/ui/Form";
import { TeamSelect } from "@/ui/Inputs";
import { Loaded } from "@/ui/Loaded";
import { Panel } from "@/ui/Page";
import { Pager, usePaging } from "@/ui/Pager";
import { RowMenu } from "@/ui/RowMenu";
import { TeamLabel } from "@/ui/TeamLabel";
import type { OpenDialog } from "@/ui/useDialog";
import { useTexts } from "./texts";

const ListProjects = graphql(`
  query ListProjects($search: String, $includeArchived: Boolean!, $first: Int!, $after: String) {
    revision
    projects(search: $search, includeArchived: $includeArchived, first: $first, after: $after) {
      totalCount
      pageInfo {
        hasNextPage
        endCursor
      }
      nodes {
        name
        archived
        team {
          key
        }
      }
    }
  }
`);

const AssignProject = graphql(`
  mutation AssignProject($project: String!, $team: String) {
    assignProject(project: $project, team: $team) {
      name
    }
  }
`);

const DeleteProject = graphql(`
  mutation DeleteProject($project: String!) {
    deleteProject(project: $project)
  }
`);

export function ProjectList({
  search,
  includeArchived,
  open,
}: {
  search: string;
  includeArchived: boolean;
  open: OpenDialog;
}) {
  const t = useTexts();
  const common = useCommon();
  const grantTexts = useGrantTexts();
  const archiveItem = useArchiveItem();
  const filter = { search: search.trim() || null, includeArchived };
  const paging = usePaging("projects", filter);
  const query = useLiveQuery(ListProjects, { ...filter, ...paging.variables }, ["CONFIG"]);
  const remove = (project: string) =>
    open((close) => (
      <ConfirmDialog
        danger
        title={t("deleteTitle", { name: project })}
        confirmLabel={t("delete")}
        onConfirm={() => request(DeleteProject, { project })}
        onClose={close}
      >
        <Text size="sm">{t("deleteBody")}</Text>
      </ConfirmDialog>
    ));
  return (
    <Panel flush>
      <Loaded query={query}>
        {({ projects }) => (
          <div>
            <DataTable
              label={t("projects")}
              rows={projects.nodes}
              rowKey={({ name }) => name}
              empty={<Empty icon={IconFolderSearch} title={t("noProjects")} />}
              columns={[
                { header: common("project"), cell: (project) => <ProjectName {...project} /> },
                { header: common("team"), cell: ({ team }) => <TeamLabel team={team?.key} /> },
                {
                  align: "right",
                  cell: (project) => (
                    <RowMenu
                      subject={project.name}
                      items={[
                        {
                          label: t("move"),
                          onClick: () =>
                            open((close) => (
                              <MoveDialog project={project.name} team={project.team?.key} onClose={close} />
                            )),
                        },
                        !project.archived && {
                          label: grantTexts("add"),
                          onClick: () => open((close) => <NewGrantDialog projects={[project.name]} onClose={close} />),
                        },
                        archiveItem(project),
                        { label: t("delete"), danger: true, onClick: () => remove(project.name) },
                      ]}
                    />
                  ),
                },
              ]}
            />
            <Pager paging={paging} {...projects} />
          </div>
        )}
      </Loaded>
    </Panel>
  );
}

function MoveDialog({ project, team = "", onClose }: { project: string; team?: string; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const form = useForm({ team }, (values) =>
    request(AssignProject, { project, team: values.team || null }).then(onClose),
  );
  return (
    <FormDialog title={t("moveTitle", { name: project })} form={form} submitLabel={common("save")} onClose={onClose}>
      <TeamSelect
        label={common("team")}
        description={t("moveHelp")}
        nothing={common("noTeam")}
        data-autofocus
        {...form.field("team")}
      />
    </FormDialog>
  );
}
