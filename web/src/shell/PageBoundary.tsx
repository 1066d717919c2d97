import { Button } from "@mantine/core";
import { IconAlertTriangle } from "@tabler/icons-react";
import { Component, Suspense, type ReactNode } from "react";
import { Empty } from "@/ui/Empty";
import { Loading } from "@/ui/Loaded";
import { useTexts } from "./texts";

/** Keeps the shell standing while a page loads, and when it fails: after an upgrade, the old page's file is gone. */
export class PageBoundary extends Component<{ children: ReactNode }> {
  override state = { hasFailed: false };

  static getDerivedStateFromError() {
    return { hasFailed: true };
  }

  override render() {
    return this.state.hasFailed ? <Crashed /> : <Suspense fallback={<Loading />}>{this.props.children}</Suspense>;
  }
}

function Crashed() {
  const t = useTexts();
  const reload = <Button onClick={() => location.reload()}>{t("reload")}</Button>;
  return (
    <Empty icon={IconAlertTriangle} tone="bad" title={t("crashed")} action={reload}>
      {t("crashedBody")}
    </Empty>
  );
}
