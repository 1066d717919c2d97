import { useState, type ReactNode } from "react";

export type OpenDialog = (render: (close: () => void) => ReactNode) => void;

/** A page's one dialog. Render `dialog` outside its lists, so that a live change of a row does not close it. */
export function useDialog() {
  const [dialog, setDialog] = useState<ReactNode>(null);
  const open: OpenDialog = (render) => setDialog(render(() => setDialog(null)));
  return { dialog, open };
}
