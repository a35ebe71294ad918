// Keeping the reader's place while messages come and go, and reporting what they have seen.
import { useSignal } from "@preact/signals";
import { useEffect, useLayoutEffect, useMemo, useRef } from "preact/hooks";
import { call } from "../api/call";
import { link } from "../api/stream";
import type { Message } from "../api/types";
import type { Timeline } from "./timeline";

const AT_END = 24;
const NEAR_EDGE = 400;
const SETTLED = 300;

function rowsInView(box: HTMLElement) {
  const { top, bottom } = box.getBoundingClientRect();
  return [...box.querySelectorAll<HTMLElement>("[data-message]")].filter((row) => {
    const edges = row.getBoundingClientRect();
    return edges.bottom > top && edges.top < bottom - 8;
  });
}

export function useReading(timeline: Timeline) {
  const box = useRef<HTMLDivElement>(null);
  const away = useSignal(false);

  const reader = useMemo(() => {
    /** The message that stays put, and how far down. With none, the end stays in view. */
    let anchor: { id: number; offset: number } | null | undefined;
    let placedAt = -1;
    let paging = false;
    let settling: number | undefined;
    // A changed message is a new object, and may have left a new notice.
    const reported = new WeakSet<Message>();

    async function report() {
      if (!box.current || document.hidden) return;
      const ids = rowsInView(box.current).map((row) => Number(row.dataset.message));
      const seen = (timeline.messages.peek() ?? []).filter(
        (each) => ids.includes(each.id) && !reported.has(each),
      );
      if (!seen.length) return;
      try {
        await call("message.mark_read", { messages: seen.map((each) => each.id) });
        for (const each of seen) reported.add(each);
      } catch {
        // They stay unread, and are reported when the connection is back.
      }
    }

    function reportSoon() {
      if (settling) return;
      settling = setTimeout(() => {
        settling = undefined;
        report();
      }, SETTLED);
    }

    const toEnd = (view: HTMLElement) => view.scrollHeight - view.scrollTop - view.clientHeight;

    function notePlace(view: HTMLElement) {
      const [first] = rowsInView(view);
      away.value = toEnd(view) > AT_END || timeline.hasNewer.peek();
      anchor =
        away.peek() && first
          ? { id: Number(first.dataset.message), offset: first.offsetTop - view.scrollTop }
          : null;
      placedAt = view.scrollTop;
    }

    function restorePlace() {
      const view = box.current;
      if (!view || !timeline.messages.peek()) return;
      const start = timeline.start.at ?? timeline.firstUnread;
      if (anchor === undefined)
        anchor = start ? { id: start, offset: view.clientHeight / 4 } : null;
      const row = view.querySelector<HTMLElement>(`[data-message="${anchor?.id}"]`);
      if (!anchor) view.scrollTop = view.scrollHeight;
      else if (row) view.scrollTop = row.offsetTop - anchor.offset;
      notePlace(view);
      reportSoon();
    }

    async function onScroll() {
      const view = box.current;
      if (!view || view.scrollTop === placedAt) return;
      notePlace(view);
      reportSoon();
      if (paging || timeline.error.peek()) return;
      paging = true;
      if (view.scrollTop < NEAR_EDGE && timeline.hasOlder.peek()) await timeline.loadOlder();
      else if (toEnd(view) < NEAR_EDGE && timeline.hasNewer.peek()) await timeline.loadNewer();
      paging = false;
    }

    async function showLatest() {
      await timeline.loadLatest();
      anchor = null;
      restorePlace();
    }

    return { restorePlace, onScroll, showLatest, reportSoon };
  }, [timeline, away]);

  useLayoutEffect(reader.restorePlace, [reader, timeline.messages.value]);
  useEffect(() => {
    const sizes = new ResizeObserver(reader.restorePlace);
    for (const each of [box.current, box.current?.firstElementChild]) if (each) sizes.observe(each);
    document.addEventListener("visibilitychange", reader.reportSoon);
    const unlink = link.subscribe(reader.reportSoon);
    return () => {
      sizes.disconnect();
      document.removeEventListener("visibilitychange", reader.reportSoon);
      unlink();
    };
  }, [reader]);

  return { box, away, ...reader };
}
