// Single keys, which work outside fields, and the sheet that lists every key. None says yes.
import { useLayoutEffect, useRef } from "preact/hooks";
import { openDialog } from "./dialog";
import { attempt } from "./toasts";

export const COMMAND = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";

const SHEET = {
  Anywhere: [
    [`${COMMAND} K`, "Go to, search or ask"],
    ["/", "Search"],
    ["N", "Next unread topic"],
    ["?", "This sheet"],
  ],
  Reading: [
    ["J, K", "Next and previous message"],
    ["R", "Reply to it"],
    ["E", "Edit it"],
    ["C", "Go to the composer"],
  ],
  Writing: [
    ["Enter", "Send"],
    ["Shift Enter", "New line"],
    ["↑", "Edit your last message"],
    ["@, #, :", "Member, channel, emoji"],
    ["Esc", "Leave the composer"],
  ],
  "Reviewing a feed": [
    ["J, K", "Next and previous card"],
    ["1–6", "Go to that button"],
    ["E", "Edit the draft"],
    ["X", "Dismiss the card"],
    ["U", "Undo"],
    ["N", "Begin the next pass"],
    ["B", "Open or close the batch"],
    ["/", "Write to the agent"],
  ],
};
const TYPED_IN = 'textarea, select, input:not([type="radio"], [type="checkbox"]), dialog, .menu';

/** A screen's keys come before those that are given for the whole `window`. */
export function useKeys(
  keys: Record<string, (() => unknown) | false>,
  within: GlobalEventHandlers = document,
) {
  const latest = useRef(keys);
  latest.current = keys;
  useLayoutEffect(() => {
    function onKeyDown(event: KeyboardEvent) {
      const key = event.key?.toLowerCase();
      const run = latest.current[key];
      if (!run || event.defaultPrevented || event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.target instanceof Element && event.target.closest(TYPED_IN)) return;
      event.preventDefault();
      // A key that is held down must not go through a whole pass, deciding.
      if (!event.repeat || key === "j" || key === "k") attempt(run);
    }
    within.addEventListener("keydown", onKeyDown);
    return () => within.removeEventListener("keydown", onKeyDown);
  }, [within]);
}

export function showKeys() {
  openDialog("Keyboard shortcuts", () => (
    <div class="keys">
      {Object.entries(SHEET).map(([title, keys]) => (
        <section key={title}>
          <h3>{title}</h3>
          {keys.map(([pressed = "", meaning]) => (
            <p class="line" key={pressed}>
              <span class="grow">{meaning}</span>
              {pressed.split(", ").map((each) => (
                <kbd key={each}>{each}</kbd>
              ))}
            </p>
          ))}
        </section>
      ))}
    </div>
  ));
}
