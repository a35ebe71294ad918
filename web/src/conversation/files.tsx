// Uploading files, and showing and saving those of a message.
import { useSignal } from "@preact/signals";
import { useEffect, useRef } from "preact/hooks";
import { call, callWithProgress } from "../api/call";
import type { Attachment } from "../api/types";
import { Button } from "../ui/button";
import { openDialog } from "../ui/dialog";
import { bytesOf, download } from "../ui/download";
import type { Upload } from "./uploads";

const KIB = 1024;
const MIB = KIB * KIB;
const UPLOAD_SIZE = 25 * MIB; // the server's limit, checked here to refuse before a long upload
const PREVIEW_SIZE = 8 * MIB;
// Never SVG: opened in a tab of its own, it would run with this app's origin.
const PICTURE = /\.(png|jpe?g|gif|webp|avif)$/i;

export function sizeOf(bytes: number) {
  if (bytes < KIB) return `${bytes} B`;
  return bytes < MIB ? `${Math.round(bytes / KIB)} KiB` : `${(bytes / MIB).toFixed(1)} MiB`;
}

export async function upload(file: File, watched?: Upload) {
  if (file.size > UPLOAD_SIZE)
    throw new Error(`${file.name} is over ${UPLOAD_SIZE / MIB} MiB. Compress it, or send a link.`);
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Is it a folder?`));
    reader.readAsDataURL(file);
  });
  const input = { name: file.name, content: `${reader.result}`.split("base64,")[1] ?? "" };
  return callWithProgress("file.upload", input, watched?.stop.signal, (share) => {
    if (watched) watched.share.value = share;
  });
}

const contentOf = async ({ id }: Attachment) =>
  bytesOf((await call("file.get", { file: id })).content);

function Download({ file }: { file: Attachment }) {
  return (
    <Button icon="clip" run={async () => download(file.name, await contentOf(file))}>
      <span class="clip">{file.name}</span>
      {file.size > 0 && <small>{sizeOf(file.size)}</small>}
    </Button>
  );
}

/** It is fetched once it is in view. One that cannot be shown is a file like any other. */
export function Picture({ file }: { file: Attachment }) {
  const frame = useRef<HTMLButtonElement>(null);
  const address = useSignal("");
  const failed = useSignal(false);
  function fail() {
    failed.value = true;
  }
  useEffect(() => {
    let gone = false;
    async function load() {
      const type = `image/${file.name.match(PICTURE)?.[1]?.toLowerCase().replace("jpg", "jpeg")}`;
      const content = await contentOf(file);
      if (!gone) address.value = URL.createObjectURL(new Blob([content], { type }));
    }
    const sight = new IntersectionObserver((seen) => {
      if (!seen.some((each) => each.isIntersecting)) return;
      sight.disconnect();
      load().catch(fail);
    });
    if (frame.current) sight.observe(frame.current);
    return () => {
      gone = true;
      sight.disconnect();
      URL.revokeObjectURL(address.peek());
    };
  }, [file.id]);
  if (failed.value) return <Download file={file} />;
  const enlarge = () =>
    openDialog(file.name, () => (
      <div class="stack enlarged">
        {address.value && <img src={address.value} alt={file.name} />}
        <div class="actions">
          <Download file={file} />
        </div>
      </div>
    ));
  return (
    <button type="button" class="picture" ref={frame} aria-label={file.name} onClick={enlarge}>
      {address.value && <img src={address.value} alt="" onError={fail} />}
    </button>
  );
}

export function Files({ files }: { files: Attachment[] }) {
  if (!files.length) return null;
  return (
    <div class="line wrap files">
      {files.map((file) =>
        PICTURE.test(file.name) && file.size <= PREVIEW_SIZE ? (
          <Picture key={file.id} file={file} />
        ) : (
          <Download key={file.id} file={file} />
        ),
      )}
    </div>
  );
}
