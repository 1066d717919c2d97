import { defineTexts } from "@/i18n";

export const useTexts = defineTexts("changes", {
  field: ["Field", "字段"],
  before: ["Before", "修改前"],
  after: ["After", "修改后"],
  raise: [
    "{{limit}}: {{value}} until {{until}}, then {{usual}}",
    "{{limit}}：{{until}} 前为 {{value}}，之后恢复为 {{usual}}",
  ],
  noDetails: ["This entry has no further details.", "此条目没有更多详情。"],
});
