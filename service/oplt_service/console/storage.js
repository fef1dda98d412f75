// Values that outlast a reload, and end with the tab.

/** Where the browser blocks storage, the value lasts until the page is loaded again. */
export function stored(name) {
  let value = attempt(() => JSON.parse(sessionStorage.getItem(name)));
  return {
    get: () => value,
    set(fresh) {
      value = fresh;
      attempt(() => sessionStorage.setItem(name, JSON.stringify(fresh)));
    },
  };
}

function attempt(use) {
  try {
    return use();
  } catch {
    return null;
  }
}
