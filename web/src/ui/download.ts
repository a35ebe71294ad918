// Saving content as a file.
export function bytesOf(base64: string) {
  const text = atob(base64);
  return new Uint8Array(text.length).map((_, at) => text.charCodeAt(at));
}

export function download(name: string, content: BlobPart) {
  const link = document.createElement("a");
  // With its own type, a page or an SVG that was opened would run with this app's origin.
  link.href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
