// Markdown as the server has rendered and sanitised it.
export function Prose({ html }: { html: string }) {
  return <div class="prose" dir="auto" dangerouslySetInnerHTML={{ __html: html }} />;
}
