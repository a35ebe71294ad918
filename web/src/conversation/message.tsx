// One message: who wrote what, what it refers to, its reactions, and what can be done with it.
import { useSignal } from "@preact/signals";
import { act } from "../api/call";
import type { Delivery, Message } from "../api/types";
import { reportUnknown } from "../state/outbox";
import { allChannels, hostedNamed, isOutsider, manages, me, placeTitle } from "../state/realm";
import { Button, copy } from "../ui/button";
import { Icon } from "../ui/icon";
import { Avatar, Name } from "../ui/member";
import { Menu } from "../ui/menu";
import { Prose } from "../ui/prose";
import { Time } from "../ui/time";
import { attempt, toast } from "../ui/toasts";
import { createTask } from "../work/dialogs";
import type { Drafting } from "./composer";
import { Files } from "./files";
import { placeMessage } from "./placing";
import { TextBox } from "./text-box";

const EMOJI = ["👍", "✅", "👀", "🎉", "❤️", "😄", "🚀", "👎"];
const TONES: Partial<Record<Delivery["state"], string>> = {
  answered: "good",
  seen: "good",
  delivered: "accent",
};

function Cited({ message, id, whole }: { message: Message; id: number; whole?: boolean }) {
  const excerpt = message.excerpts.find((each) => each.id === id);
  if (!excerpt)
    return <p class="cited muted">A message that is deleted, or that you cannot read</p>;
  if (!whole) {
    return (
      <a class="line replied" href={`/m/${id}`}>
        <Icon name="reply" />
        <strong>{excerpt.author}</strong>
        <span class="clip">{excerpt.gist}</span>
      </a>
    );
  }
  return (
    <div class="cited">
      <a class="replied" href={`/m/${id}`}>
        {message.repost_of && "Reposted from "}
        <strong>{excerpt.author}</strong> in {placeTitle(excerpt.channel, excerpt.topic)}
      </a>
      <Prose html={excerpt.html ?? ""} />
      <Files files={excerpt.files} />
    </div>
  );
}

function Editor({ message, close }: { message: Message; close: () => void }) {
  const text = useSignal(message.text);
  async function save() {
    if (text.value !== message.text) {
      reportUnknown(
        (await act("message.edit", { message: message.id, text: text.value })).unknown_mentions,
      );
    }
    close();
  }
  return (
    <div class="writing">
      <TextBox
        label="Edit message"
        text={text.value}
        onText={(typed) => {
          text.value = typed;
        }}
        onEnter={() => attempt(save)}
        onEscape={close}
        focusOn={message.id}
      />
      <div class="actions tools">
        <Button look="quiet" run={close}>
          Cancel
        </Button>
        <Button look="primary" run={save}>
          Save
        </Button>
      </div>
    </div>
  );
}

function react(message: Message, emoji: string) {
  const remove = message.reactions.some(
    (each) => each.emoji === emoji && each.members.includes(me().handle),
  );
  return act("message.react", { message: message.id, emoji, remove });
}

async function remove({ id }: Message) {
  await act("message.delete", { message: id });
  toast("Message deleted.", { label: "Undo", run: () => act("message.restore", { message: id }) });
}

function Tools({
  message,
  cite,
  edit,
}: {
  message: Message;
  cite: Drafting["cite"];
  edit: () => void;
}) {
  const channel = allChannels().find((each) => each.id === message.channel_id);
  if (!channel) return null;
  const inside = !isOutsider(channel);
  const mine = inside && message.author === me().handle;
  const hasSay = mine || manages(channel);
  const copyLink = () =>
    copy(`${location.origin}/m/${message.id}`).then(() => toast("Link copied."));
  return (
    <div class="message-tools">
      {inside && (
        <Menu
          label="React"
          icon="smile"
          across
          items={EMOJI.map((label) => ({ label, run: () => react(message, label) }))}
        />
      )}
      {inside && channel.rules.replies && (
        <Button icon="reply" label="Reply" run={() => cite(message, "reply_to")} />
      )}
      <Menu
        label="Message actions"
        items={[
          mine && channel.rules.edits && !message.repost_of && { label: "Edit", run: edit },
          inside && { label: "Quote", run: () => cite(message, "quote") },
          inside && { label: "Make a task…", run: () => createTask({ message }) },
          { label: "Copy link", run: copyLink },
          { label: "Repost…", run: () => placeMessage(message, "message.repost") },
          hasSay && { label: "Move…", run: () => placeMessage(message, "message.move") },
          hasSay && { label: "Delete", danger: true, run: () => remove(message) },
        ]}
      />
    </div>
  );
}

interface Props {
  message: Message;
  /** It begins a run of messages by one author. */
  first: boolean;
  chosen: boolean;
  deliveries?: Delivery[];
  /** The run whose answer it is. */
  run?: number;
  cite: Drafting["cite"];
}

export function MessageRow({ message, first, chosen, deliveries, run, cite }: Props) {
  const editing = useSignal(false);
  const author = { handle: message.author, kind: message.author_kind };
  const embedded = message.quote ?? message.repost_of;
  const looks = [
    first && "first",
    chosen && "chosen",
    message.mentions.includes(me().handle) && "for-me",
  ];
  const time = (
    <a class="when" href={`/m/${message.id}`} tabIndex={-1}>
      <Time at={message.created_at} clock />
    </a>
  );
  return (
    // The focus lets a tap show the message's tools where there is no pointer to hover with.
    <article
      class={`message ${looks.filter(Boolean).join(" ")}`}
      data-message={message.id}
      aria-label={`From ${message.author}`}
      tabIndex={-1}
    >
      {first ? <Avatar {...author} /> : time}
      <div class="body">
        {first && (
          <p class="line byline">
            <Name {...author} />
            {time}
          </p>
        )}
        {message.reply_to && <Cited message={message} id={message.reply_to} />}
        {embedded && <Cited message={message} id={embedded} whole />}
        {editing.value ? (
          <Editor
            message={message}
            close={() => {
              editing.value = false;
            }}
          />
        ) : (
          <Prose html={message.html} />
        )}
        {message.edited_at && <small>edited</small>}
        <Files files={message.files} />
        {run && (
          <a class="replied" href={`/runs/${run}`}>
            Inspect run
          </a>
        )}
        {message.reactions.length > 0 && (
          <div class="line wrap reactions">
            {message.reactions.map(({ emoji, members }) => (
              <button
                type="button"
                class="button"
                key={emoji}
                title={members.join(", ")}
                aria-pressed={members.includes(me().handle)}
                onClick={() => attempt(() => react(message, emoji))}
              >
                {emoji} {members.length}
              </button>
            ))}
          </div>
        )}
        {deliveries?.map(({ agent, state, detail }) => (
          <small class={`line delivery ${state} ${hostedNamed(agent) ? "hosted" : ""}`} key={agent}>
            <span class={`dot ${TONES[state] ?? "warn"}`} />@{agent}: {detail}
          </small>
        ))}
      </div>
      {!editing.value && (
        <Tools
          message={message}
          cite={cite}
          edit={() => {
            editing.value = true;
          }}
        />
      )}
    </article>
  );
}
