import { Problem } from "@/api/problem";
import { instantOf, isInRange, wallTime } from "@/format/zone";
import type { JobToCopyQuery, SubmitJobInput } from "@/gql/graphql";
import { parseCommand, quoteCommand } from "@/jobs/commandLine";
import { typedDuration } from "@/jobs/timeLimits";
import { toNumber, toQuantity } from "@/ui/Inputs";
import type { useTexts } from "./texts";

type Original = JobToCopyQuery["job"] | undefined;

/** The form's first values: empty, or those of the job being copied. */
export function draftOf(job: Original, project: string, profile: string, zone: string) {
  const seconds = (value?: number | null) => (value ? typedDuration(value) : "");
  const awaited = (needsSuccess: boolean) =>
    job?.after
      .flatMap((each) => (each.needsSuccess === needsSuccess ? each.id + (each.isArray ? "_all" : "") : []))
      .join(", ") ?? "";
  const isTask = job?.arrayIndex != null;
  // The form has no seconds, and a copy must not begin before its original could.
  const beginAt = job?.beginAt ? Math.ceil(Date.parse(job.beginAt) / 60_000) * 60_000 : 0;
  return {
    project: job?.project ?? project,
    profile: job?.profile ?? profile,
    gpus: toQuantity(job?.gpus),
    nodes: toQuantity(job?.nodes),
    cpus: toQuantity(job?.cpus),
    memoryGb: toQuantity(job?.memoryGb),
    command: quoteCommand(job?.launch?.command ?? []),
    name: (isTask ? job.array?.name : job?.name) ?? "",
    array: isTask ? [job.arrayIndex, job.array?.throttle ?? []].flat().join("%") : "",
    after: awaited(true),
    afterAny: awaited(false),
    beginAt: beginAt > Date.now() ? wallTime(beginAt, zone) : "",
    runDirOf: job?.runDirOf ?? "",
    output: job?.launch?.output ?? "",
    timeLimit: seconds(job?.timeLimitSeconds),
    gracePeriod: seconds(job?.graceSeconds),
    workdir: job?.launch?.workdir ?? "",
    image: job?.launch?.image ?? "",
    labels: job?.labels.join(", ") ?? "",
    env: "",
    runtimeEnv: "",
    mode: job?.launch?.mode === "DRIVER",
    noBorrow: job?.noBorrow ?? false,
    // Null follows the profile, until the person chooses.
    resumable: job?.resumable ?? null,
    waitForQuota: job?.waitForQuota ?? false,
  };
}
export type Draft = ReturnType<typeof draftOf>;

const textOrNull = (value: string) => value.trim() || null;
const listOf = (value: string) => value.split(/[,，]/).flatMap((each) => textOrNull(each) ?? []);

/** The parts that decide whether and when it starts. The command and variables are sent only on submission. */
export function shapeOf(draft: Draft, zone: string): SubmitJobInput {
  return {
    project: draft.project,
    profile: draft.profile,
    gpus: toNumber(draft.gpus),
    nodes: toNumber(draft.nodes),
    cpus: toNumber(draft.cpus),
    memoryGb: toNumber(draft.memoryGb),
    timeLimit: textOrNull(draft.timeLimit),
    gracePeriod: textOrNull(draft.gracePeriod),
    image: textOrNull(draft.image),
    noBorrow: draft.noBorrow,
    resumable: draft.resumable,
    waitForQuota: draft.waitForQuota,
    array: textOrNull(draft.array),
    after: listOf(draft.after),
    afterAny: listOf(draft.afterAny),
    beginAt: isInRange(draft.beginAt.slice(0, 10)) ? instantOf(draft.beginAt, zone) : null,
    runDirOf: textOrNull(draft.runDirOf),
    command: ["true"],
  };
}

/** Throws a `Problem` that names the field. */
export function inputOf(draft: Draft, zone: string, t: ReturnType<typeof useTexts>): SubmitJobInput {
  const command = parseCommand(draft.command);
  if (!command) throw new Problem(t("openQuote"), { field: "command" });

  const shape = shapeOf(draft, zone);
  if (draft.beginAt && !shape.beginAt) throw new Problem(t("notTime"), { field: "beginAt" });

  const env = draft.env.split("\n").flatMap((line, index) => {
    if (!line.trim()) return [];
    const equals = line.indexOf("=");
    if (equals < 0) throw new Problem(t("notVariable", { line: index + 1 }), { field: "env" });
    return [{ name: line.slice(0, equals).trim(), value: line.slice(equals + 1) }];
  });

  let runtimeEnv: unknown;
  try {
    runtimeEnv = JSON.parse(draft.runtimeEnv.trim() || "null");
  } catch {
    throw new Problem(t("notJson"), { field: "runtimeEnv" });
  }

  return {
    ...shape,
    command,
    env,
    runtimeEnv,
    name: textOrNull(draft.name),
    workdir: textOrNull(draft.workdir),
    output: textOrNull(draft.output),
    labels: listOf(draft.labels),
    mode: draft.mode ? "DRIVER" : null,
  };
}

/** A form as the browser keeps it. Variables may be secrets, so only their names stay. */
export function withoutSecrets({ env, runtimeEnv, ...rest }: Draft) {
  const envNames = env.split("\n").flatMap((line) => /^\s*(\w+)\s*=/.exec(line)?.[1] ?? []);
  return { values: rest, envNames, hasRuntimeEnv: runtimeEnv.trim() !== "" };
}
export type KeptDraft = ReturnType<typeof withoutSecrets>;
