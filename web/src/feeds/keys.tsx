// Single keys, for going through a pass. None of them says yes.
import { useLayoutEffect, useRef } from "preact/hooks";
import { openDialog } from "../ui/dialog";
import { Fact } from "../ui/facts";
import { attempt } from "../ui/toasts";

const MEANINGS = {
  J: "Next card",
  K: "Previous card",
  "1–6": "Go to that button. Enter presses it",
  E: "Edit the draft",
  X: "Dismiss the card",
  U: "Undo",
  N: "Begin the next pass",
  B: "Open or close the batch",
  "/": "Write to the agent. Escape leaves the box",
};
const TYPED_IN = 'textarea, select, input:not([type="radio"], [type="checkbox"]), dialog, .menu';

export function useKeys(keys: Record<string, (() => unknown) | false>) {
  const latest = useRef(keys);
  latest.current = keys;
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      const key = event.key?.toLowerCase();
      const run = latest.current[key];
      if (!run || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target instanceof Element && event.target.closest(TYPED_IN)) return;
      event.preventDefault();
      // A key that is held down must not go through the whole pass, deciding.
      if (!event.repeat || key === "j" || key === "k") attempt(run);
    }
    addEventListener("keydown", onKeyDown);
    return () => removeEventListener("keydown", onKeyDown);
  }, []);
}

export function showKeys() {
  openDialog("Keys", () => (
    <dl class="facts">
      {Object.entries(MEANINGS).map(([key, meaning]) => (
        <Fact key={key} name={key}>
          {meaning}
        </Fact>
      ))}
    </dl>
  ));
}
