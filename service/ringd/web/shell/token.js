// Asks for the daemon's token, and keeps it for as long as the tab lives.

const KEY = `ringd token ${location.pathname}`;
const dialog = document.getElementById("token");
const form = dialog.querySelector("form");
let asking = null;

/** The token's UTF-8, a character a byte, as a header and `btoa` take it. It is empty if there is none. */
export const tokenBytes = () => String.fromCharCode(...new TextEncoder().encode(sessionStorage.getItem(KEY) ?? ""));

/** Resolves when there is another token to try than the `refused` one. */
export async function askForToken(refused, reason) {
  if (refused !== tokenBytes()) return;
  asking ??= new Promise((resolve) => {
    form.reset();
    form.querySelector(".problem").textContent = refused ? reason : "";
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

// Nothing works without it, so Escape does not get past it.
dialog.addEventListener("close", () => asking && !dialog.open && dialog.showModal());
