// The field that messages are typed in. It grows with its text, and completes mentions.
import { useSignal } from "@preact/signals";
import { useId, useLayoutEffect, useRef } from "preact/hooks";
import type { Member } from "../api/types";
import { activeMembers, me } from "../state/realm";
import { Avatar, Name, presenceOf } from "../ui/member";

const BEGUN_MENTION = /(?<![\w@=+/])@(\w*)$/;

export const isTouch = () => matchMedia("(pointer: coarse)").matches;

/** Safari ends a composition before its last key arrives, which then has the code 229. */
const isComposing = (event: KeyboardEvent) => event.isComposing || event.keyCode === 229;

function candidates(typed: string) {
  const rank = ({ handle, connected }: Member) =>
    4 * +(handle === typed) + 2 * +handle.startsWith(typed) + +connected;
  return activeMembers()
    .filter((each) => each.id !== me().id && each.handle.includes(typed))
    .sort((a, b) => rank(b) - rank(a) || a.handle.localeCompare(b.handle))
    .slice(0, 6);
}

interface Props {
  label: string;
  text: string;
  onText: (text: string) => void;
  onEnter: () => void;
  onEscape: () => void;
  onFiles?: (files: File[]) => void;
  /** It takes the focus whenever this changes to something true. */
  focusOn: unknown;
}

export function TextBox({ label, text, onText, onEnter, onEscape, onFiles, focusOn }: Props) {
  const id = useId();
  const field = useRef<HTMLTextAreaElement>(null);
  const begun = useSignal<string | undefined>(undefined);
  const position = useSignal(0);
  const offers = begun.value === undefined || !text ? [] : candidates(begun.value.toLowerCase());
  const offered = offers[Math.min(position.value, offers.length - 1)];

  useLayoutEffect(() => {
    const area = field.current;
    if (!area) return;
    area.style.height = "auto";
    area.style.height = `${area.scrollHeight}px`;
  }, [text]);

  useLayoutEffect(() => {
    const area = field.current;
    if (!focusOn || !area) return;
    area.focus();
    area.setSelectionRange(area.value.length, area.value.length);
  }, [focusOn]);

  function lookAtCaret() {
    const area = field.current;
    begun.value = area?.value.slice(0, area.selectionStart).match(BEGUN_MENTION)?.[1];
    position.value = 0;
  }

  function stopOffering() {
    begun.value = undefined;
  }

  function complete({ handle }: Member) {
    const area = field.current;
    if (!area) return;
    const caret = area.selectionStart;
    const rest = area.value.slice(caret).match(/^\w* ?/)?.[0] ?? "";
    area.setRangeText(`${handle} `, caret - (begun.value?.length ?? 0), caret + rest.length, "end");
    stopOffering();
    onText(area.value);
  }

  function onKeyDown(event: KeyboardEvent) {
    if (isComposing(event) || event.shiftKey) return;
    const { key } = event;
    const step = { ArrowDown: 1, ArrowUp: offers.length - 1 }[key];
    if (offered && step !== undefined) position.value = (position.value + step) % offers.length;
    else if (offered && (key === "Enter" || key === "Tab")) complete(offered);
    else if (key === "Escape") (offered ? stopOffering : onEscape)();
    else if (key === "Enter" && !isTouch()) onEnter();
    else return;
    event.preventDefault();
  }

  function takeFiles(event: Event, data: DataTransfer | null) {
    if (!onFiles || !data?.files.length) return;
    event.preventDefault();
    onFiles([...data.files]);
  }

  return (
    <>
      {offered && (
        <div class="offers" role="listbox" id={id} aria-label="Members">
          {offers.map((member) => (
            <button
              type="button"
              role="option"
              tabIndex={-1}
              key={member.id}
              id={`${id}-${member.id}`}
              aria-selected={member === offered}
              onMouseDown={(event) => event.preventDefault()}
              onClick={() => complete(member)}
            >
              <Avatar {...member} small />
              <span class="grow line">
                <Name {...member} />
              </span>
              <small class="clip">{presenceOf(member).words}</small>
            </button>
          ))}
        </div>
      )}
      <textarea
        ref={field}
        autofocus={!!focusOn}
        rows={1}
        dir="auto"
        value={text}
        aria-label={label}
        placeholder={label}
        aria-autocomplete="list"
        aria-controls={offered && id}
        aria-activedescendant={offered && `${id}-${offered.id}`}
        onInput={(event) => {
          onText(event.currentTarget.value);
          lookAtCaret();
        }}
        onKeyDown={onKeyDown}
        onKeyUp={(event) => /Left|Right|Home|End/.test(event.key) && lookAtCaret()}
        onClick={lookAtCaret}
        onBlur={stopOffering}
        // Office programs copy a picture of the text along with the text itself.
        onPaste={(event) =>
          event.clipboardData?.types.includes("text/plain") || takeFiles(event, event.clipboardData)
        }
        onDrop={(event) => takeFiles(event, event.dataTransfer)}
      />
    </>
  );
}
