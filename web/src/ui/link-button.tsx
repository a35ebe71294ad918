// Copies an address: by default the screen's own, which an installed app shows nowhere.
import { Button, copy } from "./button";
import { toast } from "./toasts";

export const copyLink = (path = location.href) =>
  copy(new URL(path, location.href).href).then(() => toast("The link is copied."));

export function LinkButton() {
  return <Button icon="link" label="Copy link" run={() => copyLink()} />;
}
