"use strict";
(() => {
  const root = document.documentElement;
  const one = (selector, within = document) => within.querySelector(selector);
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  root.classList.add("has-script");

  const search = one("[data-search]");
  const choices = all("[data-filter]");
  const differences = one("[data-differences]");
  const dialog = one("[data-dialog]");
  const items = all("[data-item]");
  const words = new Map(items.map((item) => [item, wordsOf(item)]));

  // Its text, and every id that leads to it: parts and modes too.
  function wordsOf(item) {
    const texts = all("[data-searched]", item).map((part) => part.textContent);
    return [item.id, item.dataset.words, ...all("[id]", item).map((part) => part.id), ...texts].join(" ").toLowerCase();
  }

  function passes(item, valueOf = (choice) => choice.value) {
    const has = (choice) => !valueOf(choice) || item.dataset[choice.dataset.filter].split(" ").includes(valueOf(choice));
    return (
      choices.every(has) &&
      (!differences?.checked || "differs" in item.dataset) &&
      search.value.toLowerCase().split(/\s+/).every((word) => words.get(item).includes(word))
    );
  }

  function filter() {
    for (const item of items) item.hidden = !passes(item);
    for (const group of all("[data-group]")) group.hidden = !one("[data-item]:not([hidden])", group);
    for (const option of choices.flatMap((choice) => [...choice.options].slice(1))) {
      const valueOf = (choice) => (choice === option.parentElement ? option.value : choice.value);
      option.disabled = !option.selected && !items.some((item) => passes(item, valueOf));
    }
    const shown = items.filter((item) => !item.hidden).length;
    one("[data-count]").textContent = shown ? `${shown} of ${items.length}` : "Nothing matches";
  }

  function clearFilters() {
    for (const control of [search, ...choices]) control.value = "";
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

  let place; // Where the reader was when the dialog opened.

  function leaveEvidence() {
    if (!place) return;
    const { cell, top } = place;
    place = undefined;
    dialog.close();
    // Later, since going back makes the browser jump to the address's fragment.
    setTimeout(() => {
      cell.focus({ preventScroll: true });
      scrollTo({ top });
    });
  }

  function showEvidence(cell) {
    one("[data-shown]", dialog).replaceChildren(...one(cell.hash).cloneNode(true).childNodes);
    const first = one("[data-first]", dialog);
    if (first) showExchange(first);
    history.pushState("evidence", ""); // So that Back closes the dialog, and stays on the page.
    place = { cell, top: scrollY };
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
    const handle = one("summary, a", item) ?? item;
    if (handle === item) item.tabIndex = -1;
    handle.focus({ preventScroll: true });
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
  addEventListener("popstate", leaveEvidence);
  dialog?.addEventListener("close", () => place && !dialog.open && history.back());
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
  // The browser makes its own jump as the page loads, which takes the focus away again.
  addEventListener("load", () => setTimeout(() => follow(location.hash)));
})();
