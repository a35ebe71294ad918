// Attaching and saving files.
import { act, call } from "../api/call";
import type { Attachment } from "../api/types";
import { Button } from "../ui/button";
import { bytesOf, download } from "../ui/download";

const KIB = 1024;
const MIB = KIB * KIB;
const UPLOAD_SIZE = 25 * MIB; // the server's limit, checked here to refuse before a long upload

export function sizeOf(bytes: number) {
  if (bytes < KIB) return `${bytes} B`;
  return bytes < MIB ? `${Math.round(bytes / KIB)} KiB` : `${(bytes / MIB).toFixed(1)} MiB`;
}

export async function upload(file: File) {
  if (file.size > UPLOAD_SIZE)
    throw new Error(`${file.name} is over ${UPLOAD_SIZE / MIB} MiB. Compress it, or send a link.`);
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.onload = resolve;
    reader.onerror = () => reject(new Error(`${file.name} cannot be read. Is it a folder?`));
    reader.readAsDataURL(file);
  });
  return act("file.upload", {
    name: file.name,
    content: `${reader.result}`.split("base64,")[1] ?? "",
  });
}

async function save(file: Attachment) {
  download(file.name, bytesOf((await call("file.get", { file: file.id })).content));
}

export function Files({ files }: { files: Attachment[] }) {
  if (!files.length) return null;
  return (
    <div class="line wrap files">
      {files.map((file) => (
        <Button key={file.id} icon="clip" run={() => save(file)}>
          <span class="clip">{file.name}</span>
          <small>{sizeOf(file.size)}</small>
        </Button>
      ))}
    </div>
  );
}
