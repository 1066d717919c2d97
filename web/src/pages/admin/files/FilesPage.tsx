import { SegmentedControl } from "@mantine/core";
import { Page } from "@/ui/Page";
import { useUrlState } from "@/ui/urlState";
import { ClusterFile } from "./ClusterFile";
import { History } from "./History";
import { useTexts } from "./texts";

export default function FilesPage() {
  const t = useTexts();
  const [url, setUrl] = useUrlState({ show: "cluster" });
  const show = url.show === "history" ? "history" : "cluster";
  const choice = (
    <SegmentedControl
      value={show}
      onChange={(value) => setUrl({ show: value })}
      data={(["cluster", "history"] as const).map((value) => ({ value, label: t(value) }))}
    />
  );
  return (
    <Page title={t("title")} description={t("description")} actions={choice}>
      {show === "cluster" ? <ClusterFile /> : <History />}
    </Page>
  );
}
