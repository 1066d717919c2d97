import type { Language } from "@/i18n";

const FIELDS = {
  allowedProfiles: ["Allowed profiles", "可用规格"],
  approvalTtl: ["Requests expire after", "申请有效期"],
  archived: ["Archived", "已归档"],
  amount: ["Amount", "金额"],
  borrowLimit: ["Borrowing limit", "借用上限"],
  budget: ["Budget", "预算"],
  bytes: ["Bytes", "字节数"],
  command: ["Command", "命令"],
  costCentre: ["Cost centre", "成本中心"],
  cpus: ["CPUs", "CPU"],
  currency: ["Currency", "货币"],
  currentPassword: ["Present password", "当前密码"],
  dailyGpuHours: ["GPU-hours a day", "每日卡时"],
  days: ["Days", "天数"],
  defaultQuota: ["Default quota", "默认配额"],
  displayName: ["Display name", "显示名称"],
  effectiveFrom: ["From", "生效时间"],
  enabled: ["Enabled", "已启用"],
  enforce: ["Enforcement", "强制执行"],
  env: ["Environment variables", "环境变量"],
  file: ["File", "文件"],
  from: ["From", "开始"],
  gpus: ["GPUs", "卡数"],
  gpusPerNode: ["GPUs on each node", "每节点卡数"],
  gracePeriod: ["Grace period", "宽限期"],
  id: ["Id", "标识"],
  idPrefix: ["Prefix for ids", "作业 ID 前缀"],
  image: ["Image", "镜像"],
  job: ["Job", "作业"],
  jobs: ["Jobs", "作业"],
  k8sResource: ["Kubernetes resource", "Kubernetes 资源"],
  kubernetesResource: ["Kubernetes resource", "Kubernetes 资源"],
  key: ["Key", "标识"],
  labels: ["Labels", "标签"],
  maxConcurrentGpus: ["GPUs at once", "同时使用卡数"],
  maxConcurrentJobs: ["Jobs at once", "同时作业数"],
  maxGracePeriod: ["Longest grace period", "最长宽限期"],
  members: ["Members", "成员"],
  memory: ["Memory", "内存"],
  memoryGb: ["Memory (GB)", "内存（GB）"],
  minRuntime: ["Minimum runtime", "最短运行时间"],
  monthlyBudget: ["Monthly budget", "月度预算"],
  months: ["Months", "月份"],
  name: ["Name", "名称"],
  nodeLabels: ["Node labels", "节点标签"],
  nodes: ["Nodes", "节点"],
  note: ["Note", "说明"],
  parent: ["Parent team", "上级团队"],
  password: ["Password", "密码"],
  period: ["Month", "月份"],
  preemption: ["Borrow and reclaim", "借用与收回"],
  price: ["Price", "价格"],
  pricePerHour: ["Price", "价格"],
  priority: ["Priority", "优先级"],
  profile: ["Profile", "规格"],
  project: ["Project", "项目"],
  queuePolicy: ["Order of the queue", "队列顺序"],
  quota: ["Quota", "配额"],
  reason: ["Reason", "理由"],
  reserveAfter: ["Hold GPUs after", "预留前等待时间"],
  role: ["Role", "角色"],
  runtimeEnv: ["Runtime environment", "运行时环境"],
  search: ["Search", "搜索"],
  series: ["Series", "系列"],
  settings: ["Settings", "设置"],
  signOnGroups: ["Sign-on groups", "单点登录组"],
  singleSignOn: ["Single sign-on", "单点登录"],
  sso: ["Single sign-on", "单点登录"],
  ssoGroups: ["Sign-on groups", "单点登录组"],
  state: ["State", "状态"],
  storageGb: ["Storage (GB)", "存储（GB）"],
  team: ["Team", "团队"],
  timeLimit: ["Time limit", "时间上限"],
  timezone: ["Time zone", "时区"],
  to: ["To", "结束"],
  username: ["Username", "用户名"],
  watchdog: ["Watchdog", "巡检"],
  windows: ["Time windows", "可用时段"],
  workdir: ["Working directory", "工作目录"],
} as const;

/** `max_concurrent_gpus` and `maxConcurrentGpus` name the same field. */
export const plainName = (field: string) => field.replace(/[_ -]/g, "").toLowerCase();

const NAMES = new Map(Object.entries(FIELDS).map(([field, names]) => [plainName(field), names]));

/** What people call a field of the API or of the configuration, or a path to one such as `windows[0].to`. */
export function fieldName(field: string, language: Language): string {
  const name = (part: string) => NAMES.get(plainName(part))?.[language === "en" ? 0 : 1] ?? part;
  const parts = field.split(".").map((part) => {
    const [, list, index] = /^(.*)\[(\d+)\]$/.exec(part) ?? [];
    return list ? `${name(list)} ${Number(index) + 1}` : name(part);
  });
  return parts[0] === field.split(".")[0] ? field : parts.join(" › ");
}
