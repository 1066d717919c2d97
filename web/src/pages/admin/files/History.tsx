import { Button, FileInput, Group, NativeSelect, SimpleGrid, TextInput } from "@mantine/core";
import { IconFileUpload } from "@tabler/icons-react";
import { useState } from "react";
import { Link } from "react-router";
import { upload } from "@/api/files";
import { useLiveQuery } from "@/api/live";
import { Problem } from "@/api/problem";
import { useFormat } from "@/format";
import { graphql } from "@/gql";
import type { ImportOutcomeFragment as Report } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { BillChanges } from "@/previews/BillChanges";
import { PreviewBox } from "@/previews/PreviewBox";
import { Callout } from "@/ui/Callout";
import { Facts } from "@/ui/Figures";
import { Form, useForm } from "@/ui/Form";
import { Panel } from "@/ui/Page";
import { useTexts } from "./texts";

// The upload answers with all of this type's fields.
graphql(`
  fragment ImportOutcome on ImportReport {
    dryRun
    jobCount
    skippedCount
    differingCount
    firstDifferingLine
    newUsers
    newProjects
    unpricedSeries
    similarNames {
      name
      known
    }
    leftOut {
      cause
      rows
    }
    months {
      ...BillChange
    }
  }
`);

const ImportSeries = graphql(`
  query ImportSeries {
    series {
      id
    }
  }
`);

const MOST_NAMES = 20;

/** A file is always tried first. The same button then imports it, for as long as the form stays as it was tried. */
export function History() {
  const t = useTexts();
  const common = useCommon();
  const series = useLiveQuery(ImportSeries, {}, ["CONFIG"]).data?.series ?? [];
  const [last, setLast] = useState<{ values: object; report: Report }>();
  const reportOn = (values: object) => (last?.values === values ? last.report : undefined);
  const isReady = (report?: Report) => Boolean(report?.dryRun && report.jobCount > 0);
  const form = useForm(
    { file: null as File | null, untypedSeries: "", idPrefix: "", seriesFor: "" },
    async (values) => {
      const { file, seriesFor, ...options } = values;
      if (!file) throw new Problem(t("chooseFile"), { field: "file" });
      const given = Object.entries(options).filter(([, value]) => value);
      const types = seriesFor.split(/[,，]/).filter((pair) => pair.trim());
      const query = new URLSearchParams([
        ["dryRun", String(!isReady(reportOn(values)))],
        ["acceptSimilarNames", String(Boolean(reportOn(values)?.similarNames.length))],
        ["fileName", file.name],
        ...given,
        ...types.map((pair) => ["seriesFor", pair]),
      ]);
      const { importJobs } = await upload<{ importJobs: Report }>(`/files/import?${query}`, file);
      setLast({ values, report: importJobs });
    },
  );
  const report = reportOn(form.values);
  return (
    <Panel title={t("history")} description={t("historyBody")}>
      <Form form={form} submitLabel={t(isReady(report) ? "import" : "dryRun")}>
        <FileInput
          label={t("file")}
          description={t("fileHelp")}
          placeholder={t("chooseFile")}
          leftSection={<IconFileUpload size={16} />}
          // A browser reports no choice of the file that it already holds, though that may have been corrected.
          fileInputProps={{ onClick: ({ currentTarget }) => (currentTarget.value = "") }}
          {...form.field("file")}
        />
        <SimpleGrid cols={{ base: 1, sm: 3 }}>
          <NativeSelect
            label={t("untypedSeries")}
            description={t("untypedHelp")}
            data={[{ value: "", label: common("none") }, ...series.map(({ id }) => id)]}
            {...form.field("untypedSeries")}
          />
          <TextInput label={t("seriesFor")} description={t("seriesForHelp")} {...form.field("seriesFor")} />
          <TextInput label={t("idPrefix")} description={t("idPrefixHelp")} {...form.field("idPrefix")} />
        </SimpleGrid>
        <div role="status">{report && <Outcome {...report} />}</div>
      </Form>
    </Panel>
  );
}

function Outcome({ dryRun, months, newUsers, newProjects, unpricedSeries, ...report }: Report) {
  const t = useTexts();
  const format = useFormat();
  const list = (names: string[]) =>
    names.length > 0 &&
    [
      ...names.slice(0, MOST_NAMES),
      ...(names.length > MOST_NAMES ? [t("more", { count: names.length - MOST_NAMES })] : []),
    ].join(", ");
  const latest = months.at(-1);
  return (
    <PreviewBox title={t(dryRun ? "wouldImport" : "imported", { count: report.jobCount })}>
      <BillChanges months={months} />
      <Facts
        facts={[
          [t("skipped"), report.skippedCount > 0 && format.number(report.skippedCount)],
          ...report.leftOut.map(({ cause, rows }): [string, string] => [t(cause), format.number(rows)]),
          [t("newUsers"), list(newUsers)],
          [t("newProjects"), list(newProjects)],
        ]}
      />
      {report.differingCount > 0 && (
        <Callout tone="warn" title={t("differing", { count: report.differingCount, line: report.firstDifferingLine })}>
          {t("differingBody")}
        </Callout>
      )}
      {dryRun && report.similarNames.length > 0 && (
        <Callout tone="warn" title={t("similar")}>
          {report.similarNames.map((pair) => t("similarPair", pair)).join(" ")} {t("similarBody")}
        </Callout>
      )}
      {dryRun && newProjects.length > 0 && <Callout tone="warn">{t("noTeam")}</Callout>}
      {unpricedSeries.length > 0 && (
        <Callout tone="warn">{t("unpriced", { names: unpricedSeries.join(", ") })}</Callout>
      )}
      {!dryRun && latest && (
        <Group>
          <Button component={Link} to={`/billing?period=${latest.period}`} size="xs" variant="default">
            {t("seeBill")}
          </Button>
        </Group>
      )}
    </PreviewBox>
  );
}
