// All of a page's state is in the URL's fragment, so that any view can be shared: #/workloads?state=failed

export function currentRoute() {
  const [, route, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  const [section, name = ""] = route.split("/");
  // URLSearchParams decodes what decodeURIComponent would throw at.
  return { section, name: new URLSearchParams(`name=${name}`).get("name"), query: new URLSearchParams(query) };
}

export function href(route, query) {
  const search = String(new URLSearchParams(query));
  return `#/${route}${search && "?"}${search}`;
}

/** The link to this page with some parameters replaced. A value may be a list; an empty one is dropped. */
export function hrefWith(changes) {
  const { section, name, query } = currentRoute();
  for (const [key, values] of Object.entries(changes)) {
    query.delete(key);
    for (const value of [values].flat().filter(Boolean)) query.append(key, value);
  }
  return href(name ? `${section}/${encodeURIComponent(name)}` : section, query);
}
