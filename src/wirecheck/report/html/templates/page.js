"use strict";
(() => {
  const root = document.documentElement;
  const one = (selector, within = document) => within.querySelector(selector);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  root.classList.add("has-script");

  const search = one("[data-search]");
  const layer = one("[data-layer-choice]");
  const standing = one("[data-standing-choice]");
  const differences = one("[data-differences]");
  const items = all("[data-item]");
  const wordsOf = (item) => all("[data-searched]", item).map((part) => part.textContent).join(" ").toLowerCase();
  const words = new Map(items.map((item) => [item, wordsOf(item)]));

  function passes(item) {
    const kind = standing?.value;
    return (
      search.value.toLowerCase().split(/\s+/).every((word) => words.get(item).includes(word)) &&
      (!layer.value || item.dataset.layer === layer.value) &&
      (!kind || item.dataset.standing === kind || (kind === "problem" && "problem" in item.dataset)) &&
      (!differences?.checked || "differs" in item.dataset)
    );
  }

  function filter() {
    for (const item of items) item.hidden = !passes(item);
    for (const group of all("[data-group]")) group.hidden = !one("[data-item]:not([hidden])", group);
    const shown = items.filter((item) => !item.hidden).length;
    one("[data-count]").textContent = shown ? `${shown} of ${items.length}` : "Nothing matches";
  }

  function clearFilters() {
    for (const control of [search, layer, standing]) if (control) control.value = "";
    if (differences) differences.checked = false;
    filter();
  }

  // Each exchange is in the page once. A result shows a copy of the one that is chosen.
  function showExchange(link) {
    const http = link.closest(".http");
    for (const other of all("[data-exchange]", http)) other.setAttribute("aria-current", other === link);
    const raw = one(`${link.hash} .raw`).cloneNode(true);
    if ("first" in link.dataset) one(".timeline", raw)?.remove(); // The evidence above shows it already.
    one("[data-viewer]", http).replaceChildren(raw);
  }

  function showEvidence(cell) {
    const dialog = one("[data-dialog]");
    one("[data-shown]", dialog).replaceChildren(...one(cell.hash).cloneNode(true).childNodes);
    const first = one("[data-first]", dialog);
    if (first) showExchange(first);
    dialog.showModal();
    dialog.scrollTop = 0;
  }

  function follow(hash) {
    let target;
    try {
      target = document.getElementById(decodeURIComponent(hash.slice(1)));
    } catch {
      return;
    }
    if (!target) return;
    if (target.closest("[hidden]")) clearFilters();
    for (let box = target.closest("details"); box; box = box.parentElement.closest("details")) box.open = true;
    const item = target.closest(".entry, [data-item]") ?? target;
    one("summary, a", item)?.focus({ preventScroll: true });
    item.scrollIntoView();
  }

  async function copy(button) {
    const text = one("pre", button.closest(".copyable"));
    try {
      await navigator.clipboard.writeText(text.textContent);
      button.textContent = "Copied";
    } catch {
      // A page that is served over plain HTTP has no clipboard.
      getSelection().selectAllChildren(text);
      button.textContent = "Selected: press Ctrl-C";
    }
    setTimeout(() => (button.textContent = "Copy"), 2000);
  }

  function switchTheme() {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
  }

  function step(by) {
    const shown = items.filter((item) => !item.hidden);
    const next = shown[Math.max(0, shown.indexOf(document.activeElement.closest("[data-item]")) + by)];
    if (next) one("summary, a", next).focus();
  }

  one(".toolbar").addEventListener("input", filter);
  addEventListener("hashchange", () => follow(location.hash));

  document.addEventListener("click", (event) => {
    if (event.target.matches("dialog")) return event.target.close(); // A click beside it.
    const control = event.target.closest("a, button");
    if (!control) return;
    if ("exchange" in control.dataset) {
      event.preventDefault();
      showExchange(control);
    } else if ("evidence" in control.dataset) {
      event.preventDefault();
      showEvidence(control);
    } else if ("close" in control.dataset) control.closest("dialog").close();
    else if ("copy" in control.dataset) copy(control);
    else if ("themeSwitch" in control.dataset) switchTheme();
    else if (control.hash === location.hash) follow(control.hash);
  });

  document.addEventListener(
    "toggle",
    ({ target }) => {
      const first = target.open && target.matches(".entry") && one("[data-first]", target);
      if (first && !one("[data-viewer] .raw", first.closest(".http"))) showExchange(first);
    },
    true,
  );

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || one("dialog[open]")) return;
    if (event.key === "Escape") clearFilters();
    else if (event.target === search && event.key === "Enter") step(1);
    else if (event.target === search || event.target.matches("select")) return;
    else if (event.key === "/") search.focus();
    else if (event.key === "j") step(1);
    else if (event.key === "k") step(-1);
    else return;
    event.preventDefault();
  });

  let openedForPrint = [];
  addEventListener("beforeprint", () => {
    openedForPrint = all("details[data-problem]:not([open])");
    for (const entry of openedForPrint) entry.open = true;
  });
  addEventListener("afterprint", () => {
    for (const entry of openedForPrint) entry.open = false;
  });

  filter();
  follow(location.hash);
})();
