import { defineTexts } from "@/i18n";

// prettier-ignore
export const useTexts = defineTexts("previews", {
  title: ["If you save this now", "如果现在保存"],
  unknown: ["No preview yet: {{problem}}", "暂时无法预览：{{problem}}"],
  nothing: ["No job would start, be paused or be newly held.", "不会有作业因此启动、暂停或被阻止。"],
  start: [["{{count}} job would start", "{{count, number}} jobs would start"], "{{count, number}} 个作业将启动"],
  pause: [["{{count}} job would be paused", "{{count, number}} jobs would be paused"], "{{count, number}} 个作业将被暂停"],
  later: [["{{count}} job would be paused later", "{{count, number}} jobs would be paused later"], "{{count, number}} 个作业将在稍后被暂停"],
  over: [["{{count}} job would run on over a limit", "{{count, number}} jobs would run on over a limit"], "{{count, number}} 个作业将超限继续运行"],
  borrows: ["Another team could reclaim its GPUs", "其他团队可收回它的卡"],
  mayFinish: ["It may finish", "可运行至结束"],
  lookedAheadTo: ["The queue is too busy to look further ahead than {{time}}.", "队列过于繁忙，只推算到 {{time}}。"],
  hold: [["{{count}} job would be newly held", "{{count, number}} jobs would be newly held"], "{{count, number}} 个作业将被阻止"],
  wait: [["{{count}} job would go on waiting", "{{count, number}} jobs would go on waiting"], "{{count, number}} 个作业将继续等待"],
  more: ["and {{count, number}} more", "另有 {{count, number}} 个"],
  billOf: ["Bill of {{month}}", "{{month}}账单"],
  lateOn: ["Bill of {{month}}, as {{origin}} is closed", "{{month}}账单（{{origin}}已结账）"],
  billChange: ["+{{amount}} for {{jobs}} and {{hours}} GPU-hours", "+{{amount}}（{{jobs}}，{{hours}} 卡时）"],
  atOnce: ["At once", "立即"],
  afterReclaim: ["Once paused jobs have stopped", "待被暂停的作业停止后"],
  RECLAIMED: ["Reclaimed for {{team}}", "为 {{team}} 收回"],
  YIELDED: ["Gives way to another job", "让位给其他作业"],
  MOVED: ["Moved to other nodes", "迁移到其他节点"],
  DRAINED: ["Drained", "节点排空"],
  BOOKED: ["Its GPUs are booked", "所用的卡已被预订"],
  WINDOW: ["Outside the time window", "不在可用时段"],
});
