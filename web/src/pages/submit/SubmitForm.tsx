import { Button, Checkbox, Group, NumberInput, Select, SimpleGrid, Stack, Textarea, TextInput } from "@mantine/core";
import { randomId, useDebouncedValue } from "@mantine/hooks";
import { IconChevronDown, IconChevronRight } from "@tabler/icons-react";
import { useState } from "react";
import { useNavigate } from "react-router";
import { request } from "@/api/client";
import { expectProblem, Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { JobToCopyQuery, SubmitChoicesQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { parseCommand } from "@/jobs/commandLine";
import { useReasonWording } from "@/reasons/wording";
import { Columns, useHasSide } from "@/ui/Columns";
import { Form, isAbout, useForm } from "@/ui/Form";
import { Panel } from "@/ui/Page";
import { draftOf, inputOf, shapeOf } from "./draft";
import { useTexts } from "./texts";
import { Verdict } from "./Verdict";

const SubmitJob = graphql(`
  mutation SubmitJob($input: SubmitJobInput!) {
    submitJob(input: $input) {
      id
    }
  }
`);

const FOLDED = ["nodes", "gracePeriod", "workdir", "labels", "image", "env", "mode", "runtimeEnv"];
const CODE = {
  spellCheck: false,
  autoCapitalize: "none",
  styles: { input: { fontFamily: "var(--mantine-font-family-monospace)" } },
};

export function SubmitForm({ choices, original }: { choices: SubmitChoicesQuery; original?: JobToCopyQuery["job"] }) {
  const t = useTexts();
  const common = useCommon();
  const word = useReasonWording();
  const navigate = useNavigate();
  const { settings, teamName } = useSession();
  const { profiles, scheduler } = choices;
  // A team's project is likelier to be meant than one that is open to all.
  const projects = choices.projects.nodes.toSorted((a, b) => Number(!a.team) - Number(!b.team));
  // Sending again after a lost answer then makes no second job.
  const [idempotencyKey] = useState(() => randomId("console-") + randomId(""));
  const [isUnfolded, setUnfolded] = useState(original != null);

  // The verdict has to be seen before the button is reached.
  const hasSide = useHasSide();

  const first = draftOf(
    original,
    (projects.find(({ name }) => name === original?.project) ?? projects[0]!).name,
    (profiles.find(({ id }) => id === original?.profile) ?? profiles[0]!).id,
  );
  const form = useForm(first, async (draft) => {
    try {
      const { submitJob } = await request(SubmitJob, { input: { ...inputOf(draft, t), idempotencyKey } });
      await navigate(`/jobs/${submitJob.id}`);
    } catch (error) {
      const problem = expectProblem(error);
      const { reasons } = problem.details;
      if (FOLDED.some((name) => isAbout(problem, name))) setUnfolded(true);
      throw reasons ? new Problem([t("refused"), ...reasons.map((each) => word(each).sentence)].join(" ")) : problem;
    }
  });

  const { values } = form;
  const [shape] = useDebouncedValue(JSON.stringify(shapeOf(values)), 250);
  const profile = profiles.find(({ id }) => id === values.profile);
  const needsShell = parseCommand(values.command)?.[2] === values.command.trim();
  const envNames = original?.launch?.envNames.join(", ");
  const whole = { allowDecimal: false, allowNegative: false };
  const verdict = <Verdict input={JSON.parse(shape)} series={profile?.series} />;
  const Chevron = isUnfolded ? IconChevronDown : IconChevronRight;

  return (
    <Columns side={hasSide && verdict}>
      <Panel>
        <Form form={form}>
          <SimpleGrid cols={{ base: 1, sm: 3 }}>
            <Select
              label={common("project")}
              description={t("projectHelp")}
              searchable={projects.length > 10}
              allowDeselect={false}
              data={projects.map(({ name, team }) => ({
                value: name,
                label: team ? `${name} · ${teamName(team.key)}` : name,
              }))}
              {...form.field("project")}
            />
            <Select
              label={common("profile")}
              allowDeselect={false}
              data={profiles.map(({ id, named, gpus, series }) => ({
                value: id,
                label: named ? `${id} · ${gpus} × ${series}` : id,
              }))}
              {...form.field("profile")}
            />
            <NumberInput
              label={common("gpus")}
              placeholder={String(profile?.gpus ?? 1)}
              {...whole}
              {...form.field("gpus")}
            />
          </SimpleGrid>
          <Textarea
            label={t("command")}
            description={t(needsShell ? "inShell" : "commandHelp")}
            placeholder="python train.py --epochs 10"
            required
            rows={3}
            resize="vertical"
            {...CODE}
            {...form.field("command")}
          />
          <SimpleGrid cols={{ base: 1, sm: 2 }}>
            <TextInput label={common("name")} description={t("nameHelp")} {...form.field("name")} />
            <TextInput
              label={t("timeLimit")}
              description={t("timeLimitHelp")}
              placeholder={common("none")}
              {...form.field("timeLimit")}
            />
          </SimpleGrid>
          <Stack gap="xs">
            <Checkbox label={t("waitForQuota")} {...form.toggle("waitForQuota")} />
            {(settings.preemption || values.noBorrow) && (
              <Checkbox label={t("noBorrow")} {...form.toggle("noBorrow")} />
            )}
          </Stack>
          {isUnfolded && (
            <>
              <SimpleGrid cols={{ base: 1, sm: 2 }}>
                <NumberInput label={t("nodes")} placeholder={t("fewest")} {...whole} {...form.field("nodes")} />
                <TextInput
                  label={t("gracePeriod")}
                  placeholder={choices.settings.gracePeriod}
                  {...form.field("gracePeriod")}
                />
                <TextInput label={t("workdir")} placeholder={t("workdirDefault")} {...form.field("workdir")} />
                <TextInput label={t("labels")} description={t("labelsHelp")} {...form.field("labels")} />
              </SimpleGrid>
              <Textarea
                label={t("env")}
                description={envNames ? t("envNotCopied", { names: envNames }) : t("envHelp")}
                rows={3}
                {...CODE}
                {...form.field("env")}
              />
              {scheduler.backend === "kuberay" && <TextInput label={t("image")} {...form.field("image")} />}
              {scheduler.backend !== "local" && (
                <>
                  <Textarea label={t("runtimeEnv")} rows={2} {...CODE} {...form.field("runtimeEnv")} />
                  <Checkbox label={t("driver")} {...form.toggle("mode")} />
                </>
              )}
            </>
          )}
          {!hasSide && verdict}
          <Group justify="space-between">
            <Button
              variant="subtle"
              px={6}
              leftSection={<Chevron size={16} aria-hidden />}
              aria-expanded={isUnfolded}
              onClick={() => setUnfolded(!isUnfolded)}
            >
              {t("more")}
            </Button>
            <Button type="submit" px="xl" loading={form.isBusy}>
              {t("send")}
            </Button>
          </Group>
        </Form>
      </Panel>
    </Columns>
  );
}
