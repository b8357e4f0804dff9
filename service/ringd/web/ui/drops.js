// Takes files that are dropped on the page, which the browser would otherwise open in the page's place.

/** Calls `onFile` with a file that is dropped anywhere in the window. `element` is marked while one hovers. */
export function takeDrops(element, onFile, signal) {
  function follow(event) {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    element.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") onFile(event.dataTransfer.files[0]);
  }
  for (const type of ["dragover", "dragleave", "drop"]) addEventListener(type, follow, { signal });
}
