import { Button, Checkbox, Group, SegmentedControl } from "@mantine/core";
import { IconPlus } from "@tabler/icons-react";
import { Grants } from "@/pages/teams/Grants";
import { NewProjectDialog } from "@/pages/teams/Projects";
import { Page } from "@/ui/Page";
import { SearchInput } from "@/ui/SearchInput";
import { useUrlState } from "@/ui/urlState";
import { useDialog } from "@/ui/useDialog";
import { ProjectList } from "./ProjectList";
import { NewTeamDialog } from "./TeamDialogs";
import { TeamList } from "./TeamList";
import { useTexts } from "./texts";

export default function OrganisationPage() {
  const t = useTexts();
  const { dialog, open } = useDialog();
  const [url, setUrl] = useUrlState({ show: "teams", archived: "", search: "" });
  const show = url.show === "projects" ? "projects" : "teams";
  const includeArchived = Boolean(url.archived);
  const plus = <IconPlus size={16} />;
  const actions = (
    <>
      <Button
        variant="default"
        leftSection={plus}
        onClick={() => open((close) => <NewProjectDialog onClose={close} />)}
      >
        {t("newProject")}
      </Button>
      <Button leftSection={plus} onClick={() => open((close) => <NewTeamDialog onClose={close} />)}>
        {t("newTeam")}
      </Button>
    </>
  );
  return (
    <Page title={t("title")} description={t("description")} actions={actions}>
      <Group gap="sm">
        <SegmentedControl
          value={show}
          onChange={(value) => setUrl({ show: value })}
          data={(["teams", "projects"] as const).map((value) => ({ value, label: t(value) }))}
        />
        {show === "projects" && (
          <Group maw={320} flex="1 1 13rem">
            <SearchInput
              label={t("searchProjects")}
              value={url.search}
              onChange={(search) => setUrl({ search }, { isTyped: true })}
            />
          </Group>
        )}
        <Checkbox
          ml="auto"
          label={t("showArchived")}
          checked={includeArchived}
          onChange={() => setUrl({ archived: includeArchived ? null : "yes" })}
        />
      </Group>
      {show === "teams" ? (
        <TeamList {...{ includeArchived, open }} />
      ) : (
        <ProjectList search={url.search} {...{ includeArchived, open }} />
      )}
      {show === "projects" && <Grants search={url.search} />}
      {dialog}
    </Page>
  );
}
