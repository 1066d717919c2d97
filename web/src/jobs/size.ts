import { useCommon } from "@/i18n/common";

/** Such as "4 × h100". A job with no GPU still names the series, whose nodes it runs on. */
export function useSizeWording() {
  const common = useCommon();
  return (gpus: number, series?: string) => (gpus ? `${gpus} × ${series}` : common("noGpuOn", { series }));
}
