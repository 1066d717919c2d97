import { defineTexts } from "@/i18n";

// prettier-ignore
export const useStandingTexts = defineTexts("standing", {
  title: ["Fair share", "公平份额"],
  ofJob: ["At one priority, lower recent use goes first: the team's for each GPU of its guarantee, from the top team down, then the person's.", "优先级相同时，近期用量少者优先：先自上而下比较各级团队每张保障卡的用量，再比较个人用量。"],
  ofTeams: ["Among teams with the same parent, at one priority, the one with less recent use for each GPU of its guarantee goes first.", "优先级相同时，同一上级之下每张保障卡的近期用量较少的团队优先。"],
  who: ["Whose", "对象"],
  hours: ["Recent GPU-hours", "近期卡时"],
  share: ["Weighed against", "折算基数"],
  perGpu: ["Per GPU", "每卡"],
  ratio: ["Recent hours per GPU", "每卡近期卡时"],
  brief: ["{{hours}} recent hours per GPU", "每卡近期卡时 {{hours}}"],
  place: ["No. {{place, number}} of {{of, number}}", "第 {{place, number}} / {{of, number}} 位"],
});
