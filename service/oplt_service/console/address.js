// Where the user is, kept after the # so that links, reloading and the back button all work.

export function here() {
  const [path, query] = location.hash.split("?");
  const [, model, page] = path.split("/");
  return { model, page, query: new URLSearchParams(query) };
}

export function link(model, page, query) {
  const pairs = String(new URLSearchParams(query));
  return `#/${model}/${page}${pairs && `?${pairs}`}`;
}
