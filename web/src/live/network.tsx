// The members and who answered whom: as a drawing, and as a list that says the same.
import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import type { Schemas } from "../api/types";
import { Avatar, hueOf, Name } from "../ui/member";
import type { Places } from "./layout";

export type Picture = Schemas["Now"] & { work?: Schemas["RunningWork"][] };

export const VERBS = { reply: "replied to", quote: "quoted", repost: "reposted" };

const MARGIN = 36;
const LABEL = 11;

const isWorking = (now: Picture, handle: string) =>
  !!now.work?.some((each) => each.claimant === handle);

/** It only ever grows, so that the drawing does not jump when someone leaves. */
function widened(frame: { x: number; y: number }, places: Places) {
  const all = [...places.values()];
  return {
    x: Math.max(frame.x, ...all.map((at) => Math.abs(at.x) + MARGIN)),
    y: Math.max(frame.y, ...all.map((at) => Math.abs(at.y) + MARGIN)),
  };
}

function usePlaces(now: Picture) {
  const box = useRef<HTMLDivElement>(null);
  const drawn = useSignal({ places: new Map() as Places, frame: { x: 0, y: 0 } });
  const failed = useSignal(false);
  useEffect(() => {
    import("./layout").then(
      ({ arrange }) => {
        if (!box.current) return;
        const { clientWidth, clientHeight } = box.current;
        const earlier = drawn.peek();
        const handles = now.members.map((each) => each.handle);
        const shape = Math.min(2, Math.max(0.5, clientWidth / (clientHeight || 1)));
        const places = arrange(handles, now.edges, earlier.places, shape);
        const least = { x: clientWidth / 2.6, y: clientHeight / 2.6 };
        drawn.value = { places, frame: widened(earlier.frame.x ? earlier.frame : least, places) };
        failed.value = false;
      },
      () => {
        failed.value = true;
      },
    );
  }, [now]);
  return { box, ...drawn.value, failed: failed.value };
}

export function Drawing({ now }: { now: Picture }) {
  const { box, places, frame, failed } = usePlaces(now);
  const posting = new Set(now.posts.map((each) => each.author));
  return (
    <div class="network" ref={box}>
      {failed && <p class="empty">The drawing could not be loaded. The list has the same.</p>}
      <svg
        viewBox={`${-frame.x} ${-frame.y} ${2 * frame.x} ${2 * frame.y}`}
        role="img"
        aria-label={`A network of ${now.members.length} members. The List button gives it in words.`}
      >
        {now.edges.map(({ source, target, link, count }) => {
          const [from, to] = [places.get(source), places.get(target)];
          if (!(from && to)) return null;
          // Bent, so that the two directions between a pair do not cover each other.
          const x = (from.x + to.x) / 2 + (to.y - from.y) / 8;
          const y = (from.y + to.y) / 2 - (to.x - from.x) / 8;
          return (
            <path
              key={`${source} ${target} ${link}`}
              class={`edge ${link}`}
              d={`M${from.x} ${from.y}Q${x} ${y} ${to.x} ${to.y}`}
              stroke-width={Math.min(4, 1 + count / 2)}
            >
              <title>{`${source} ${VERBS[link]} ${target}`}</title>
            </path>
          );
        })}
        {now.members.map(({ handle, kind, status }) => {
          const at = places.get(handle);
          if (!at) return null;
          const size = posting.has(handle) ? 13 : 10;
          const square = (half: number) => ({
            x: -half,
            y: -half,
            width: 2 * half,
            height: 2 * half,
            rx: kind === "agent" ? half / 2.2 : half,
          });
          return (
            <g
              key={handle}
              class="node"
              transform={`translate(${at.x} ${at.y})`}
              style={{ "--hue": `${hueOf(handle)}` }}
            >
              <title>{[handle, kind, status].filter(Boolean).join(", ")}</title>
              {isWorking(now, handle) && <rect class="working" {...square(size + 4)} />}
              <rect {...square(size)} />
              {status && <circle class={status} cx={size - 2} cy={2 - size} r="4.5" />}
              <text y={size + (isWorking(now, handle) ? 17 : 14)}>
                {handle.length > LABEL ? `${handle.slice(0, 6)}…${handle.slice(-4)}` : handle}
              </text>
            </g>
          );
        })}
      </svg>
    </div>
  );
}

export function Legend({ withWork }: { withWork: boolean }) {
  const marks = ["person", "agent", "available", "busy", "reply", "quote", "repost"];
  return (
    <p class="legend line wrap" aria-hidden="true">
      {(withWork ? [...marks, "working"] : marks).map((mark) => (
        <small class="line" key={mark}>
          <i class={mark} />
          {mark}
        </small>
      ))}
    </p>
  );
}

export function Listing({ now }: { now: Picture }) {
  const ties = (handle: string) =>
    now.edges
      .filter((edge) => edge.source === handle)
      .map(
        ({ link, target, count }) =>
          `${VERBS[link]} ${target}${count > 1 ? ` ${count} times` : ""}`,
      )
      .join(", ");
  return (
    <ul class="rows scroll" aria-label="Members">
      {now.members.map((member) => (
        <li class="row" key={member.handle}>
          <Avatar {...member} small />
          <div class="grow">
            <p class="line">
              <Name {...member} />
              {member.status && (
                <span class={`tag ${member.status === "busy" ? "warn" : "good"}`}>
                  {member.status}
                </span>
              )}
              {isWorking(now, member.handle) && <span class="tag">working</span>}
            </p>
            <small>{ties(member.handle)}</small>
          </div>
        </li>
      ))}
    </ul>
  );
}
