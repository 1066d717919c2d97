import { Anchor, Button, Group, TextInput } from "@mantine/core";
import { IconFolder } from "@tabler/icons-react";
import { Link } from "react-router";
import { request } from "@/api/client";
import { graphql } from "@/gql";
import type { TeamDetailFragment } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { DataTable } from "@/ui/DataTable";
import { Empty } from "@/ui/Empty";
import { FormDialog, useForm } from "@/ui/Form";
import { TeamSelect } from "@/ui/Inputs";
import { Panel } from "@/ui/Page";
import { Pill } from "@/ui/Pill";
import { RowMenu } from "@/ui/RowMenu";
import { useAction } from "@/ui/toast";
import { useDialog } from "@/ui/useDialog";
import { useTexts } from "./texts";

const CreateProject = graphql(`
  mutation CreateProject($name: String!, $team: String) {
    createProject(name: $name, team: $team) {
      name
    }
  }
`);

const ArchiveProject = graphql(`
  mutation ArchiveProject($project: String!, $archived: Boolean!) {
    setProjectArchived(project: $project, archived: $archived) {
      name
    }
  }
`);

interface Project {
  name: string;
  archived: boolean;
}

/** The entry in a project's menu that archives or restores it. */
export function useArchiveItem() {
  const t = useTexts();
  const { act } = useAction();
  return ({ name, archived }: Project) => ({
    label: t(archived ? "restore" : "archive"),
    onClick: () => act(() => request(ArchiveProject, { project: name, archived: !archived })),
  });
}

export function ProjectName({ name, archived }: Project) {
  const t = useTexts();
  return (
    <Group gap="2px 8px">
      <Anchor component={Link} to={`/usage?${new URLSearchParams({ project: name, by: "user" })}`} inherit c="inherit">
        {name}
      </Anchor>
      {archived && <Pill>{t("archived")}</Pill>}
    </Group>
  );
}

export function Projects({ team }: { team: TeamDetailFragment }) {
  const t = useTexts();
  const common = useCommon();
  const { dialog, open } = useDialog();
  const archiveItem = useArchiveItem();
  const add = team.canManage && !team.archived && (
    <Button
      size="xs"
      variant="default"
      onClick={() => open((close) => <NewProjectDialog team={team.key} onClose={close} />)}
    >
      {t("newProject")}
    </Button>
  );
  return (
    <Panel title={t("projects")} actions={add} flush>
      <DataTable
        label={t("projects")}
        rows={team.projects}
        rowKey={({ name }) => name}
        empty={
          <Empty icon={IconFolder} title={t("noProjects")}>
            {t("noProjectsBody")}
          </Empty>
        }
        columns={[
          { header: common("project"), cell: (project) => <ProjectName {...project} /> },
          team.canManage && {
            align: "right",
            cell: (project) => <RowMenu subject={project.name} items={[archiveItem(project)]} />,
          },
        ]}
      />
      {dialog}
    </Panel>
  );
}

/** Without `team` it asks for one, which only an admin may leave out. */
export function NewProjectDialog({ team, onClose }: { team?: string; onClose: () => void }) {
  const t = useTexts();
  const common = useCommon();
  const form = useForm({ name: "", team: team ?? "" }, (values) =>
    request(CreateProject, { name: values.name.trim(), team: values.team || null }).then(onClose),
  );
  return (
    <FormDialog title={t("newProject")} form={form} submitLabel={t("create")} onClose={onClose}>
      <TextInput label={common("name")} description={t("nameHelp")} required data-autofocus {...form.field("name")} />
      {!team && (
        <TeamSelect
          label={t("payer")}
          description={t("payerHelp")}
          nothing={common("noTeam")}
          {...form.field("team")}
        />
      )}
    </FormDialog>
  );
}
