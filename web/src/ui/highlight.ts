// Colours for code. It is heavy, so it is loaded with the first block that names a language.
import hljs from "highlight.js/lib/common";

const LONGEST = 20_000; // beyond this, a grammar's worst case could hold up the page

export function highlight(code: HTMLElement, language: string) {
  const text = code.textContent;
  if (text.length <= LONGEST && hljs.getLanguage(language))
    code.innerHTML = hljs.highlight(text, { language, ignoreIllegals: true }).value; // it escapes
}
