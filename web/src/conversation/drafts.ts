// What was typed but not sent, kept for each place in this browser.
import type { Attachment, Message } from "../api/types";
import { me } from "../state/realm";

export interface Draft {
  text: string;
  /** Where it goes, when a whole channel is shown. */
  topic: string;
  files: Attachment[];
  citing?: { as: "reply_to" | "quote" } & Pick<Message, "id" | "author" | "text">;
}

export const BLANK: Draft = { text: "", topic: "", files: [] };

const shelf = (channel: number, topic: string) => `crewroom.draft.${me().id}.${channel}.${topic}`;

export function loadDraft(channel: number, topic: string): Draft {
  return JSON.parse(localStorage.getItem(shelf(channel, topic)) ?? "null") ?? BLANK;
}

export function saveDraft(channel: number, topic: string, draft: Draft) {
  if (draft.text || draft.files.length)
    localStorage.setItem(shelf(channel, topic), JSON.stringify(draft));
  else localStorage.removeItem(shelf(channel, topic));
}

/** Puts words before whatever waits in a channel's composer. */
export function beginDraft(channel: number, words: string) {
  const draft = loadDraft(channel, "");
  if (!draft.text.startsWith(words)) saveDraft(channel, "", { ...draft, text: words + draft.text });
}
