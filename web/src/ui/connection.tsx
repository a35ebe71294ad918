// Whether what the page shows is current, and if not, why and since when.
import { signal } from "@preact/signals";
import { heardAt, link } from "../api/stream";
import { Time } from "./time";

const online = signal(navigator.onLine);
for (const change of ["online", "offline"])
  addEventListener(change, () => {
    online.value = navigator.onLine;
  });

const STATES = {
  connecting: ["", "Connecting"],
  live: ["good", "Live"],
  lost: ["warn", "Reconnecting"],
};

export function Connection() {
  const [tone, words] =
    link.value === "lost" && !online.value ? ["bad", "Offline"] : STATES[link.value];
  return (
    <small class="line" role="status">
      <span class={`dot ${tone}`} />
      {words}
    </small>
  );
}

export function ConnectionBanner() {
  if (link.value !== "lost") return null;
  return (
    <p class="banner warn" role="alert">
      Not connected{online.value ? "" : ": this device is offline"}. This is how things stood at{" "}
      <Time at={heardAt()} whole />. Messages that you send go out once Crewroom is back.
    </p>
  );
}
