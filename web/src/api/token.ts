// The browser's credential. It is no cookie, since localhost shares those among all its ports.
import { signal } from "@preact/signals";

const KEY = "crewroom.token";

export const token = signal(localStorage.getItem(KEY));

/** The page loads afresh, so that nothing of an earlier member stays in memory. */
export function beginSession(issued: string, at?: string) {
  localStorage.setItem(KEY, issued);
  if (at) location.replace(at);
  else location.reload();
}

export function endSession() {
  if (localStorage.getItem(KEY) === token.peek()) localStorage.removeItem(KEY);
  token.value = null;
}

addEventListener("storage", () => {
  if (localStorage.getItem(KEY) !== token.peek()) location.reload();
});
