// Finding messages by their words. The query lives in the address, so going back returns to it.
import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { call } from "../api/call";
import type { Message } from "../api/types";
import { go, parameter, placePath } from "../state/address";
import { useQuery } from "../state/query";
import { placeTitle } from "../state/realm";
import { Button } from "../ui/button";
import { Avatar, Name } from "../ui/member";
import { Empty, Loaded, Screen } from "../ui/screen";
import { Time } from "../ui/time";

function Snippet({ text, query }: { text: string; query: string }) {
  const words = new RegExp(`(${query.match(/[\p{L}\p{N}]+/gu)?.join("|") ?? "$^"})`, "iu");
  const start = Math.max(0, text.search(words) - 80);
  const cut = `${start ? "…" : ""}${text.slice(start, start + 240)}${text.length > start + 240 ? "…" : ""}`;
  return (
    <p>{cut.split(words).map((part, at) => (at % 2 ? <mark key={at}>{part}</mark> : part))}</p>
  );
}

function Hit({ message, query }: { message: Message; query: string }) {
  const author = { handle: message.author, kind: message.author_kind };
  return (
    <li class="row">
      <Avatar {...author} />
      <a class="grow cover" href={placePath(message.channel, message.topic, message.id)}>
        <span class="line wrap">
          <Name {...author} />
          <span class="muted">{placeTitle(message.channel, message.topic)}</span>
        </span>
        <Snippet
          text={[message.text, ...message.files.map((file) => file.name)].join(" ")}
          query={query}
        />
      </a>
      <small>
        <Time at={message.created_at} />
      </small>
    </li>
  );
}

function Hits({ query, cursor }: { query: string; cursor?: string | null }) {
  const page = useQuery(() => call("message.search", { query, cursor }), [query, cursor], {
    on: ["message.removed", "channel.closed"],
  });
  const further = useSignal(false);
  return (
    <Loaded query={page}>
      {({ items, more, cursor: next }) =>
        !items.length && !cursor ? (
          <Empty icon="search" title="No message has all these words">
            <p>Try fewer words, or others.</p>
          </Empty>
        ) : (
          <>
            <ul class="rows">
              {items.toReversed().map((each) => (
                <Hit key={each.id} message={each} query={query} />
              ))}
            </ul>
            {more &&
              (further.value ? (
                <Hits query={query} cursor={next} />
              ) : (
                <Button
                  run={() => {
                    further.value = true;
                  }}
                >
                  Show older matches
                </Button>
              ))}
          </>
        )
      }
    </Loaded>
  );
}

export function Search() {
  const query = parameter("q");
  const field = useRef<HTMLInputElement>(null);
  const typing = useRef<number | undefined>(undefined);
  useEffect(() => {
    field.current?.focus();
    return () => clearTimeout(typing.current);
  }, []);
  useEffect(() => {
    if (field.current && field.current.value.trim() !== query) field.current.value = query;
  }, [query]);

  function onInput() {
    clearTimeout(typing.current);
    const q = field.current?.value.trim() ?? "";
    typing.current = setTimeout(() => go(`/search?${new URLSearchParams({ q })}`, "replace"), 200);
  }

  return (
    <Screen title="Search">
      <input
        ref={field}
        type="search"
        aria-label="Search messages"
        placeholder="Search messages"
        onInput={onInput}
      />
      {query ? (
        <Hits key={query} query={query} />
      ) : (
        <Empty icon="search" title="Search all that you can read">
          <p>Case and accents do not matter. The newest matches come first.</p>
        </Empty>
      )}
    </Screen>
  );
}
