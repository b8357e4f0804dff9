// Keeps the page's own state, such as the plane that a room was last cut at. The state survives a reload.

/** State of this tab's, or with `localStorage` of all tabs. */
export const recall = (id, storage = sessionStorage) => JSON.parse(storage.getItem(`ringd ${id}`)) ?? {};

export const remember = (id, changes, storage = sessionStorage) =>
  storage.setItem(`ringd ${id}`, JSON.stringify({ ...recall(id, storage), ...changes }));
