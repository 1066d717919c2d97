import { Button, Checkbox, Group, Select, SimpleGrid, Stack, Textarea, TextInput } from "@mantine/core";
import { randomId, useDebouncedValue } from "@mantine/hooks";
import { IconChevronDown, IconChevronRight } from "@tabler/icons-react";
import { useRef, useState } from "react";
import { useNavigate } from "react-router";
import { request } from "@/api/client";
import { expectProblem, Problem } from "@/api/problem";
import { useSession } from "@/api/session";
import { graphql } from "@/gql";
import type { JobToCopyQuery, SubmitChoicesQuery } from "@/gql/graphql";
import { useCommon } from "@/i18n/common";
import { arrayPath } from "@/jobs/arrays";
import { parseCommand } from "@/jobs/commandLine";
import { useSizeWording } from "@/jobs/size";
import { useTimeLimits } from "@/jobs/timeLimits";
import { useReasonWording } from "@/reasons/wording";
import { Callout } from "@/ui/Callout";
import { Columns, useHasSide } from "@/ui/Columns";
import { useDraft, useKeeping } from "@/ui/drafts";
import { Form, isAbout, useForm } from "@/ui/Form";
import { QuantityInput } from "@/ui/Inputs";
import { Panel } from "@/ui/Page";
import { draftOf, inputOf, shapeOf, withoutSecrets, type KeptDraft } from "./draft";
import { Scheduling } from "./Scheduling";
import { useTexts } from "./texts";
import { Verdict } from "./Verdict";

const SubmitJob = graphql(`
  mutation SubmitJob($input: SubmitJobInput!) {
    submitJob(input: $input) {
      id
    }
  }
`);

// prettier-ignore
const FOLDED = [
  "array", "beginAt", "after", "afterAny", "runDirOf", "output",
  "nodes", "cpus", "memoryGb", "gracePeriod", "workdir", "labels", "image", "env", "mode", "runtimeEnv",
];
const CODE = {
  spellCheck: false,
  autoCapitalize: "none",
  styles: { input: { fontFamily: "var(--mantine-font-family-monospace)" } },
};

export function SubmitForm({ choices, original }: { choices: SubmitChoicesQuery; original?: JobToCopyQuery["job"] }) {
  const t = useTexts();
  const common = useCommon();
  const size = useSizeWording();
  const word = useReasonWording();
  const navigate = useNavigate();
  const { isLending, teamName, settings } = useSession();
  const { byDefault, atMost } = useTimeLimits();
  const { profiles, scheduler } = choices;
  // A team's project is likelier to be meant than one that is open to all.
  const projects = choices.projects.nodes.toSorted((a, b) => Number(!a.team) - Number(!b.team));
  const draft = useDraft<KeptDraft>("job", localStorage);
  const [restored, setRestored] = useState(original ? null : draft.kept);
  // The same job sent again after a lost answer keeps its key, and so is not made twice.
  const keys = useRef(new Map<string, string>());
  const [isUnfolded, setUnfolded] = useState(original != null || restored != null);

  // The verdict has to be seen before the button is reached.
  const hasSide = useHasSide();

  const first = draftOf(original, projects[0]!.name, profiles[0]!.id, settings.timezone);
  const form = useForm({ ...first, ...restored?.values }, async (typed) => {
    try {
      const input = inputOf(typed, settings.timezone, t);
      const idempotencyKey = keys.current.get(JSON.stringify(input)) ?? randomId("console-") + randomId("");
      keys.current.set(JSON.stringify(input), idempotencyKey);
      const { submitJob } = await request(SubmitJob, { input: { ...input, idempotencyKey } });
      draft.forget();
      await navigate(input.array ? arrayPath(submitJob.id) : `/jobs/${submitJob.id}`);
    } catch (error) {
      const problem = expectProblem(error);
      const { reasons } = problem.details;
      if (FOLDED.some((name) => isAbout(problem, name))) setUnfolded(true);
      if (!reasons) throw problem;
      throw new Problem([t("refused"), ...reasons.map((each) => word(each).sentence)].join(" "), { reasons });
    }
  });

  const { values } = form;
  const [shape] = useDebouncedValue(JSON.stringify(shapeOf(values, settings.timezone)), 250);
  const profile = profiles.find(({ id }) => id === values.profile);
  const needsShell = parseCommand(values.command)?.[2] === values.command.trim();
  const earlier = restored ?? original?.launch;
  const envNames = earlier?.envNames.join(", ");
  const isChanged = JSON.stringify(values) !== JSON.stringify(first);
  useKeeping(draft, isChanged ? withoutSecrets(values) : original ? draft.kept : null);

  // Another choice is never made for the person: it could mean another payer.
  const choice = (name: "project" | "profile", isOffered: boolean) => ({
    ...form.field(name),
    ...(!isOffered && { value: null, required: true, error: t(`gone.${name}`, { name: values[name] }) }),
  });
  function startAfresh() {
    form.set(first);
    setRestored(null);
  }
  const onAdmitted = () => form.problem?.details.reasons && form.clearProblem();
  const verdict = <Verdict input={JSON.parse(shape)} series={profile?.series} onAdmitted={onAdmitted} />;
  const differences = [
    original?.arrayIndex != null && t("copy.task"),
    original?.launch?.hasUpload && t("copy.upload"),
    original?.interactive && t("copy.interactive"),
  ].filter(Boolean);
  const Chevron = isUnfolded ? IconChevronDown : IconChevronRight;

  return (
    <Columns side={hasSide && verdict}>
      <Panel>
        <Form form={form} lostNote={t("mayExist")}>
          {restored && (
            <Callout
              action={
                <Button size="compact-sm" variant="default" onClick={startAfresh}>
                  {t("startAfresh")}
                </Button>
              }
            >
              {t("restored")}
            </Callout>
          )}
          {differences.length > 0 && <Callout tone="warn">{differences.join(" ")}</Callout>}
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
              {...choice(
                "project",
                projects.some(({ name }) => name === values.project),
              )}
            />
            <Select
              label={common("profile")}
              allowDeselect={false}
              data={profiles.map(({ id, named, gpus, series }) => ({
                value: id,
                label: named ? `${id} · ${size(gpus, series)}` : id,
              }))}
              {...choice("profile", profile !== undefined)}
            />
            <QuantityInput
              label={common("gpus")}
              description={t("gpusHelp")}
              placeholder={String(profile?.gpus ?? 1)}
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
              description={`${t("timeLimitHelp")} ${atMost}`}
              placeholder={byDefault ? t("byDefault", { limit: byDefault }) : common("none")}
              {...form.field("timeLimit")}
            />
          </SimpleGrid>
          <Stack gap="xs">
            <Checkbox
              label={t("resumable")}
              description={t("resumableHelp")}
              {...form.toggle("resumable")}
              checked={values.resumable ?? profile?.resumable ?? false}
            />
            <Checkbox label={t("waitForQuota")} {...form.toggle("waitForQuota")} />
            {(isLending || values.noBorrow) && <Checkbox label={t("noBorrow")} {...form.toggle("noBorrow")} />}
          </Stack>
          {isUnfolded && (
            <>
              <SimpleGrid cols={{ base: 1, sm: 2 }}>
                <QuantityInput
                  allowDecimal
                  label={common("cpusEach")}
                  placeholder={t("share")}
                  {...form.field("cpus")}
                />
                <QuantityInput
                  allowDecimal
                  label={common("memoryEach")}
                  placeholder={t("share")}
                  {...form.field("memoryGb")}
                />
                <QuantityInput label={t("nodes")} placeholder={t("fewest")} {...form.field("nodes")} />
                <TextInput
                  label={t("gracePeriod")}
                  placeholder={choices.settings.gracePeriod}
                  {...form.field("gracePeriod")}
                />
                <TextInput label={t("workdir")} placeholder={t("workdirDefault")} {...form.field("workdir")} />
                <TextInput label={t("labels")} description={t("labelsHelp")} {...form.field("labels")} />
                {(["runDirOf", "output"] as const)
                  .filter((name) => first[name] || restored?.values[name])
                  .map((name) => (
                    <TextInput key={name} label={t(name)} {...form.field(name)} />
                  ))}
              </SimpleGrid>
              <Scheduling form={form} />
              <Textarea
                label={t("env")}
                description={envNames ? t("envNotCopied", { names: envNames }) : t("envHelp")}
                rows={3}
                {...CODE}
                {...form.field("env")}
              />
              {(scheduler.backend === "kuberay" || first.image || values.image) && (
                <TextInput label={t("image")} {...form.field("image")} />
              )}
              {scheduler.backend !== "local" && (
                <>
                  <Textarea
                    label={t("runtimeEnv")}
                    description={earlier?.hasRuntimeEnv && t("runtimeEnvNotCopied")}
                    rows={2}
                    {...CODE}
                    {...form.field("runtimeEnv")}
                  />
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
