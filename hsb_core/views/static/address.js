// Keeps a widget's view in the query of the page's address, as in ?explorer.seed=1, so that a link or Back restores it.

// `view` gives the present view as names and values. `linked` is the view that the page was opened with.
export function addressOf(el, view) {
  const host = el.closest("[data-widget]");
  const inNotebook = window.top !== window || document.getElementById("jupyter-config-data");
  if (inNotebook) return { linked: {}, remember() {} }; // there the address is the application's

  const { widget } = host.dataset;
  const number = [...document.querySelectorAll(`[data-widget="${widget}"]`)].indexOf(host);
  const prefix = `${widget}${number ? number + 1 : ""}.`;
  const opened = [...new URLSearchParams(location.search)].filter(([name]) => name.startsWith(prefix));
  const fresh = performance.getEntriesByType("navigation")[0]?.type === "navigate";
  if (opened.length && fresh && !location.hash) requestAnimationFrame(() => host.scrollIntoView({ behavior: "instant" }));

  function withView(address) {
    const url = new URL(address);
    const others = [...url.searchParams].filter(([name]) => !name.startsWith(prefix));
    const own = Object.entries(view()).filter(([, value]) => value != null && value !== "");
    url.search = new URLSearchParams([...others, ...own.map(([name, value]) => [prefix + name, value])]);
    return url.href;
  }

  return {
    linked: Object.fromEntries(opened.map(([name, value]) => [name.slice(prefix.length), value])),
    link: () => withView(location.href.split(/[?#]/)[0]),
    remember() {
      const next = withView(location.href);
      if (next !== location.href) history.replaceState(history.state, "", next);
    },
  };
}
