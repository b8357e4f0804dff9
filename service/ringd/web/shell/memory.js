// Keeps this tab's own state for each simulation, such as its title. The state survives a reload.

export const recall = (id) => JSON.parse(sessionStorage.getItem(`ringd ${id}`)) ?? {};

export const remember = (id, changes) =>
  sessionStorage.setItem(`ringd ${id}`, JSON.stringify({ ...recall(id), ...changes }));
