// Emoji by their short names. The list is loaded when the first is typed.
import { nameToEmoji } from "gemoji";

export const EMOJI = Object.entries(nameToEmoji);
