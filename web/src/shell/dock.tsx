// The strip under every screen: the Ask box, and a pill for each piece of running work.

import { call } from "../api/call";
import { subjectOf } from "../runs/controls";
import { useQuery } from "../state/query";
import { toneOf } from "../ui/facts";
import { Icon } from "../ui/icon";
import { COMMAND } from "../ui/keys";
import { openAsk } from "./ask";
import { openPalette } from "./palette";

const MOST = 20;

async function load() {
  const [runs, tasks] = await Promise.all([
    call("run.list", { state: ["queued", "running", "waiting"], limit: MOST }),
    call("work.list", { state: ["running", "waiting"], limit: MOST }),
  ]);
  const claimed = tasks.items.filter(
    ({ id, claimant }) => claimant && !runs.items.some((run) => run.id === id),
  );
  const pills = [
    ...runs.items.map((run) => ({
      ...run,
      title: subjectOf(run),
      who: run.agent,
      href: `/runs/${run.id}`,
    })),
    ...claimed.map((task) => ({ ...task, who: task.claimant, href: `/work/${task.id}` })),
  ];
  return { pills: pills.sort((a, b) => a.id - b.id), more: runs.more || tasks.more };
}

export function Dock() {
  const { pills, more } = useQuery(load, [], { on: ["work.", "channel."] }).data.value ?? {};
  return (
    <footer class="dock line">
      <button type="button" class="button ask" aria-label="Ask" onClick={() => openAsk()}>
        <Icon name="agent" />
        <span class="grow">Ask…</span>
      </button>
      <section class="line grow pills" aria-label="Running work">
        {pills?.map(({ id, href, who, title, state }) => (
          <a
            key={id}
            class="button pill"
            href={href}
            title={`@${who}, ${state}: ${title}`}
            aria-label={`${who}: ${title}, ${state}`}
          >
            <span class={`dot ${toneOf(state)} ${state === "running" ? "pulse" : ""}`} />
            {who} <small class="clip wide-only">{title}</small>
          </a>
        ))}
        {more && (
          <a class="button pill" href="/work">
            More
          </a>
        )}
      </section>
      <button
        type="button"
        class="button quiet"
        aria-label="Go to…"
        aria-keyshortcuts="Control+K Meta+K"
        onClick={openPalette}
      >
        <Icon name="search" />
        <span class="wide-only">Go to…</span>
        <kbd class="wide-only" data-keys={`${COMMAND} K`} />
      </button>
    </footer>
  );
}
