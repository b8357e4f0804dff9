// What this tab knows of the simulations that it started, and the daemon does not. It outlives a reload.

export const recall = (id) => JSON.parse(sessionStorage.getItem(`ringd ${id}`)) ?? {};

export const remember = (id, facts) =>
  sessionStorage.setItem(`ringd ${id}`, JSON.stringify({ ...recall(id), ...facts }));
