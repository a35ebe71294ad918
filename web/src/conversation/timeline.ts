// An unbroken stretch of a channel's or a topic's messages, kept true by events.
import { batch, signal } from "@preact/signals";
import { call, orMissing, reasonOf } from "../api/call";
import { link, onEvent } from "../api/stream";
import type { Input, Message, RealmEvent } from "../api/types";

/** As the server compares topics' names, near enough to tell where a live message belongs. */
export const topicKey = (name: string) =>
  name.normalize("NFKC").trim().replace(/\s+/g, " ").toUpperCase().toLowerCase();

/** The most that are held and drawn, however long the topic is. */
const WINDOW = 200;
const NOTHING = { items: [] as Message[], more: false };

export class Timeline {
  readonly messages = signal<Message[] | undefined>(undefined);
  readonly hasOlder = signal(false);
  readonly hasNewer = signal(false);
  readonly error = signal("");
  /** The first message that was unread when it opened, or that was marked so. */
  readonly firstUnread = signal<number | undefined>(undefined);
  /** Whether the reader is at the end, and so wants new messages more than old ones. */
  atEnd = false;
  private turn: Promise<unknown> = Promise.resolve();
  /** Asked for before the screen is laid out, and ahead of all else that it loads. */
  private early?: ReturnType<Timeline["firstPages"]>;

  constructor(
    readonly channel: number,
    readonly topic: string,
    readonly start: { at?: number; unread?: boolean },
  ) {
    this.early = this.firstPages();
  }

  /** Loads and events take turns, so that a slow page never overwrites a later change. */
  private inTurn(step: () => unknown) {
    this.turn = this.turn.then(step).catch((error) => {
      this.error.value = reasonOf(error);
    });
    return this.turn;
  }

  private async page(range: Partial<Input<"message.list">>) {
    const input = { channel: this.channel, topic: this.topic || null, ...range };
    return (await call("message.list", input).catch(orMissing)) ?? NOTHING;
  }

  private get loaded() {
    return this.messages.peek() ?? [];
  }

  private show(messages: Message[], older = this.hasOlder.peek(), newer = this.hasNewer.peek()) {
    batch(() => {
      this.messages.value = messages;
      this.hasOlder.value = older;
      this.hasNewer.value = newer;
    });
  }

  /** Too many lose those at one end: the oldest, if the reader follows the newest. */
  private showWindow(
    messages: Message[],
    older = this.hasOlder.peek(),
    newer = this.hasNewer.peek(),
    keepsNewest = this.atEnd,
  ) {
    if (messages.length <= WINDOW) this.show(messages, older, newer);
    else if (keepsNewest) this.show(messages.slice(-WINDOW), true, newer);
    else this.show(messages.slice(0, WINDOW), older, true);
  }

  private async loadAround(at?: number) {
    const [older, newer] = await Promise.all([
      this.page({ before: at }),
      at ? this.page({ after: at - 1 }) : NOTHING,
    ]);
    this.show([...older.items, ...newer.items], older.more, newer.more);
  }

  /** Mostly nothing is unread, so the latest page is asked for at the same time. */
  private firstPages() {
    return Promise.all([
      this.start.at ? NOTHING : this.page({}),
      this.start.unread ? this.page({ unread: true, limit: 1 }) : undefined,
    ]);
  }

  private async open() {
    const asked = this.early ?? this.firstPages();
    this.early = undefined;
    const [latest, unread] = await asked;
    if (unread) this.firstUnread.value = unread.items[0]?.id;
    const at = this.start.at ?? this.firstUnread.peek();
    if (at) await this.loadAround(at);
    else this.show(latest.items, latest.more, false);
  }

  /** Reads the stretch again, for changes that touch many messages with one event. */
  reload = () =>
    this.inTurn(async () => {
      this.error.value = "";
      const [first, last] = [this.loaded[0], this.loaded.at(-1)];
      if (!first || !last) return this.open();
      const messages: Message[] = [];
      let page = NOTHING;
      do {
        page = await this.page({ after: messages.at(-1)?.id ?? first.id - 1, limit: 200 });
        messages.push(...page.items);
      } while (page.more && (messages.at(-1)?.id ?? 0) <= last.id);
      if (!messages.length) return this.loadAround();
      const older = await this.page({ before: first.id, limit: 1 });
      this.showWindow(messages, older.items.length > 0, page.more);
    });

  loadOlder = () =>
    this.inTurn(async () => {
      const page = await this.page({ before: this.loaded[0]?.id });
      this.showWindow([...page.items, ...this.loaded], page.more, undefined, false);
    });

  loadNewer = () =>
    this.inTurn(async () => {
      const page = await this.page({ after: this.loaded.at(-1)?.id ?? 0 });
      this.showWindow([...this.loaded, ...page.items], undefined, page.more, true);
    });

  loadLatest = () => this.inTurn(() => this.hasNewer.peek() && this.loadAround());

  private belongs(message: Message) {
    return (
      message.channel_id === this.channel &&
      (!this.topic || topicKey(message.topic) === topicKey(this.topic)) &&
      !(this.hasOlder.peek() && message.id < (this.loaded[0]?.id ?? 0)) &&
      !(this.hasNewer.peek() && message.id > (this.loaded.at(-1)?.id ?? 0))
    );
  }

  private put(id: number, message: Message | null) {
    const others = this.loaded.filter((each) => each.id !== id);
    if (message && this.belongs(message))
      this.showWindow([...others, message].sort((a, b) => a.id - b.id));
    else if (others.length < this.loaded.length) this.show(others);
  }

  private async apply({ type, message_id: id, message }: RealmEvent) {
    if (!id || !this.messages.peek()) return;
    this.put(id, message);
    if (type === "message.posted") return;
    for (const each of this.loaded) {
      if ([each.reply_to, each.quote, each.repost_of].includes(id)) {
        this.put(each.id, await call("message.get", { message: each.id }).catch(orMissing));
      }
    }
  }

  watch() {
    const unhear = onEvent((event) => {
      if (event.type.startsWith("message.")) this.inTurn(() => this.apply(event));
      if (event.type === "channel.closed") this.reload(); // messages here may quote that channel
    });
    const unlink = link.subscribe((state) => {
      if (state === "live" && this.error.peek()) this.reload();
    });
    this.reload();
    return () => {
      unhear();
      unlink();
    };
  }
}
