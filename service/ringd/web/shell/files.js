// Keeps the last few files that the user chose in the browser, so that a reload does not lose them.

const KEPT = 8;

const settled = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

const opening = indexedDB.open("ringd");
opening.onupgradeneeded = () => opening.result.createObjectStore("files", { keyPath: "key" });
const database = settled(opening);
const store = async () => (await database).transaction("files", "readwrite").objectStore("files");

/** Keeps a copy of a file, and returns the key for `keptFile`. */
export async function keepFile(file) {
  const key = JSON.stringify([file.name, file.size, file.lastModified]);
  const copy = new File([await file.arrayBuffer()], file.name, { lastModified: file.lastModified });
  const files = await store();
  files.put({ key, file: copy, time: Date.now() });
  const newestFirst = (await settled(files.getAll())).sort((one, other) => other.time - one.time);
  for (const old of newestFirst.slice(KEPT)) files.delete(old.key);
  return key;
}

/** The file, or undefined if it is no longer kept. */
export const keptFile = async (key) => key && (await settled((await store()).get(key)))?.file;
