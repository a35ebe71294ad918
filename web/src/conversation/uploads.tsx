// Files on their way into a draft: picked, pasted or dropped anywhere on the page.
import { type Signal, signal, useSignal } from "@preact/signals";
import { useEffect } from "preact/hooks";
import { Button } from "../ui/button";
import { Icon } from "../ui/icon";
import { attempt, toast } from "../ui/toasts";
import type { Drafting } from "./composer";
import { upload } from "./files";

const MOST_FILES = 10; // the server's limit, checked here to refuse before the upload

export interface Upload {
  file: File;
  share: Signal<number>;
  stop: AbortController;
}

export function attach(draft: Drafting, chosen: File[]) {
  const { uploads } = draft;
  const room = Math.max(0, MOST_FILES - draft.now.value.files.length - uploads.value.length);
  if (chosen.length > room) toast(`A message takes ${MOST_FILES} files. Send the rest in another.`);
  for (const file of chosen.slice(0, room)) {
    const going = { file, share: signal(0), stop: new AbortController() };
    uploads.value = [...uploads.value, going];
    attempt(async () => {
      try {
        const uploaded = await upload(file, going);
        draft.change({ files: [...draft.now.value.files, uploaded] });
      } catch (error) {
        if (!going.stop.signal.aborted) throw error;
      } finally {
        uploads.value = uploads.value.filter((each) => each !== going);
      }
    });
  }
}

export function DropZone({ draft }: { draft: Drafting }) {
  const over = useSignal(false);
  useEffect(() => {
    function onDrag(event: DragEvent) {
      if (!event.dataTransfer?.types.includes("Files") || document.querySelector("dialog[open]"))
        return;
      event.preventDefault();
      over.value = event.type === "dragover";
      if (event.type === "drop") attach(draft, [...event.dataTransfer.files]);
    }
    const types = ["dragover", "dragleave", "drop"] as const;
    for (const type of types) addEventListener(type, onDrag);
    return () => {
      for (const type of types) removeEventListener(type, onDrag);
    };
  }, [draft, over]);
  return over.value ? <p class="drop-zone">Drop to attach</p> : null;
}

export function Attachments({ draft }: { draft: Drafting }) {
  const { files } = draft.now.value;
  const uploads = draft.uploads.value;
  if (!files.length && !uploads.length) return null;
  return (
    <div class="line wrap tools attachments">
      {files.map((file) => (
        <Button
          key={file.id}
          label={`Remove ${file.name}`}
          run={() => draft.change({ files: files.filter((each) => each !== file) })}
        >
          <span class="clip">{file.name}</span>
          <Icon name="close" />
        </Button>
      ))}
      {uploads.map(({ file, share, stop }) => (
        <span class="line uploading" key={file}>
          <small class="clip">{file.name}</small>
          <progress aria-label={`Uploading ${file.name}`} value={share.value} />
          <Button icon="close" label={`Stop uploading ${file.name}`} run={() => stop.abort()} />
        </span>
      ))}
    </div>
  );
}
