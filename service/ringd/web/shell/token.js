// Asks for the daemon's token, and keeps it for as long as the tab lives.

const KEY = `ringd token ${location.pathname}`;
const dialog = document.getElementById("token");
const form = dialog.querySelector("form");
let asking = null;

/** The token's UTF-8 bytes as a string, which headers and `btoa` need. It is empty if there is no token. */
export const tokenBytes = () => String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY) ?? ""));

export const isAskingForToken = () => asking !== null;

/** Asks the user for a token. It resolves at once if the `rejected` one has already been replaced. */
export async function askForToken(rejected, reason) {
  if (rejected !== tokenBytes()) return;
  asking ??= new Promise((resolve) => {
    form.reset();
    form.querySelector(".problem").textContent = rejected ? reason : "";
    form.onsubmit = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, form.elements.token.value.trim());
      asking = null;
      dialog.close();
      resolve();
    };
    dialog.showModal();
  });
  await asking;
}

// Nothing works without a token, so the dialog reopens after Escape.
dialog.addEventListener("close", () => asking && !dialog.open && dialog.showModal());
