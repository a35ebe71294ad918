// The realm's events, in order and once each, across lost connections and restarts.
import { signal } from "@preact/signals";
import { call, isRefusal, request } from "./call";
import { token } from "./token";
import type { RealmEvent } from "./types";

const SILENCE = 40_000; // the server shows life every 25 s
const HIDDEN_PAUSE = 10_000;

export const link = signal<"connecting" | "live" | "lost">("connecting");
/** State is loaded only after there is a cursor, so that no change falls between the two. */
export const hasCursor = signal(false);

const listeners = new Set<(event: RealmEvent) => void>();
let cursor: string | null = null;
let heard = new Date();

export const heardAt = () => heard.toISOString();

export function onEvent(listener: (event: RealmEvent) => void) {
  listeners.add(listener);
  return () => void listeners.delete(listener);
}

export function announce(event: RealmEvent) {
  for (const listener of listeners) listener(event);
}

function advance(to: string, events: RealmEvent[]) {
  cursor = to;
  heard = new Date();
  hasCursor.value = true;
  link.value = "live";
  events.forEach(announce);
}

async function listen() {
  const ending = new AbortController();
  const end = () => ending.abort();
  document.addEventListener("visibilitychange", end, { signal: ending.signal });
  addEventListener("offline", end, { signal: ending.signal });
  let watchdog = setTimeout(end, SILENCE);
  try {
    const headers = { "Last-Event-ID": cursor ?? "" };
    const { body } = await request("events", { headers, signal: ending.signal });
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    let rest = "";
    for (let read = await reader?.read(); read?.value; read = await reader?.read()) {
      clearTimeout(watchdog);
      watchdog = setTimeout(end, SILENCE);
      const frames = (rest + read.value).split("\n\n");
      rest = frames.pop() ?? "";
      for (const frame of frames) {
        const [id = "", data] = frame.split("\n").map((line) => line.replace(/^\w+: /, ""));
        advance(id, data ? [JSON.parse(data)] : []);
      }
    }
  } finally {
    clearTimeout(watchdog);
    end();
  }
}

/** A browser has six connections to a host for all its tabs, so a hidden tab holds none open. */
async function poll() {
  for (let more = true; more; ) {
    const page = await call("event.list", { cursor, limit: 200 });
    advance(page.cursor, page.items);
    more = page.more;
  }
}

function pause(milliseconds: number) {
  const over = new AbortController();
  return new Promise((resume) => {
    setTimeout(resume, milliseconds);
    addEventListener("online", resume, { signal: over.signal });
    document.addEventListener("visibilitychange", resume, { signal: over.signal });
  }).then(() => over.abort());
}

export async function followEvents() {
  let failures = 0;
  while (token.peek()) {
    const hidden = document.hidden;
    try {
      await (hidden ? poll() : listen());
    } catch (error) {
      if (isRefusal(error, "unknown_cursor")) return location.reload();
      if (hidden) link.value = "lost";
    }
    if (hidden !== document.hidden) continue;
    failures = link.peek() === "live" ? 0 : failures + 1;
    if (!hidden) link.value = "lost";
    await pause(hidden ? HIDDEN_PAUSE : Math.min(250 * 2 ** failures, 4000));
  }
}
