import { useLayoutEffect, useState, type RefObject } from "react";

const CONTROLS = "button, a, summary, [role=menuitem]";
const SETTLE_MS = 800;

/** The second click of a double click is dropped if the first has put another control under the pointer. */
export function guardDoubleClicks() {
  let first: { control: Element | null; words?: string | null } = { control: null };
  const guard = (event: MouseEvent) => {
    const control = (event.target as Element).closest(CONTROLS);
    if (event.detail === 1) first = { control, words: control?.textContent };
    if (event.detail < 2 || !control) return;
    if (control === first.control && control.textContent === first.words) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  addEventListener("click", guard, { capture: true });
}

/** False for a moment after the element appears or moves: a click then was aimed at what stood there before. */
export function useHasSettled(element: RefObject<HTMLElement | null>): boolean {
  const [hasSettled, setSettled] = useState(false);
  useLayoutEffect(() => {
    let top: number | undefined, timer: number | undefined;
    function look() {
      const now = Math.round((element.current?.getBoundingClientRect().top ?? 0) + scrollY);
      if (now === top) return;
      top = now;
      setSettled(false);
      clearTimeout(timer);
      timer = setTimeout(() => setSettled(true), SETTLE_MS);
    }
    const observer = new MutationObserver(look);
    observer.observe(document.body, { childList: true, subtree: true });
    look();
    return () => {
      observer.disconnect();
      clearTimeout(timer);
    };
  }, [element]);
  return hasSettled;
}
