// Copies the screen's address, which an installed app shows nowhere.
import { Button, copy } from "./button";
import { toast } from "./toasts";

export function LinkButton() {
  const run = () => copy(location.href).then(() => toast("The link is copied."));
  return <Button icon="link" label="Copy link" run={run} />;
}
