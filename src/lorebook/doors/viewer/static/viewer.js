// Every page works without this script. It adds typing ahead, shortcuts, a kept scroll position and the choice of theme.
"use strict";

const STOPS = "input[type=search], a.text, a.stop";
const IS_CONFIRMING = /^\/(confirm\/|erasure|do\/)/.test(location.pathname);
const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

/** Fill an element with the result on another page. A later call for the same element cancels an earlier one. */
async function show(element, address) {
  element.request?.abort();
  const { signal } = (element.request = new AbortController());
  element.ariaBusy = "true";
  try {
    const text = await (await fetch(address, { signal })).text();
    const page = new DOMParser().parseFromString(text, "text/html");
    const [result, verdict] = ["result", "verdict"].map((id) => page.getElementById(id));
    // The slow checks have the last word on health.
    if (verdict) document.getElementById("verdict").replaceWith(verdict);
    element.replaceChildren(...(result?.childNodes ?? [text]));
  } catch {
    if (signal.aborted) return;
    element.textContent = "The viewer has stopped. Start it again with: lorebook gui --open";
  }
  element.ariaBusy = "false";
}

function refresh(form) {
  const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
  const address = form.getAttribute("action") + (fields.size ? `?${fields}` : "");
  history.replaceState(null, "", address);
  show(document.getElementById("result"), address);
}

// On the window, so that what is typed while the page still loads counts too.
addEventListener("input", ({ target: { form } }) => {
  if (!form?.matches("[data-live]")) return;
  clearTimeout(form.timer);
  form.timer = setTimeout(refresh, 120, form);
});

let isSent = false;
addEventListener("pageshow", () => (isSent = false));
addEventListener("submit", (event) => {
  const form = event.target;
  if (form.matches("[data-live]")) {
    // A reload would take the focus away from the search.
    event.preventDefault();
    clearTimeout(form.timer);
    refresh(form);
  } else if (form.method === "post") {
    // The browser would show the answer to a double click's second request, which finds nothing left to do.
    if (isSent) event.preventDefault();
    isSent = true;
    rememberPlace();
  }
});

/** A change loads the page again, perhaps by way of a confirmation, and should leave it looking as it did. */
function rememberPlace() {
  if (IS_CONFIRMING) return;
  const open = [...document.querySelectorAll("details[id][open]")].map((details) => details.id);
  sessionStorage.setItem("place", JSON.stringify({ path: location.pathname, top: scrollY, open }));
}

function returnToPlace() {
  if (IS_CONFIRMING) return false;
  const place = JSON.parse(sessionStorage.getItem("place"));
  sessionStorage.removeItem("place");
  if (place?.path !== location.pathname) return false;
  for (const id of place.open) document.getElementById(id)?.setAttribute("open", "");
  scrollTo(0, place.top);
  return true;
}

/** A hit that was found by its meaning has no marked word, and opens at its start. */
function showMatch() {
  if (location.hash === "#match" && !document.getElementById("match")) document.querySelector(".chosen")?.scrollIntoView();
}

addEventListener("click", async ({ target }) => {
  if (target.closest("a[href^='/confirm/']")) rememberPlace();
  if (target.matches("[data-dismiss]")) target.parentElement.remove();
  if (target.matches("[data-copy]")) {
    await navigator.clipboard.writeText(target.previousElementSibling.textContent);
    target.textContent = "Copied";
  }
});

/** Arrow keys change a closed list at each press, so a choice by keyboard waits for Enter. */
function followChoices(form) {
  let isByKeyboard = false;
  const go = () => {
    const action = form.getAttribute("action");
    const fields = new URLSearchParams(action === location.pathname ? location.search : "");
    for (const name of ["page", "did", "to", "project", "as_chosen"]) fields.delete(name);
    for (const [name, value] of new FormData(form)) fields.set(name, value);
    // Another persona has other domains.
    if (form.persona.options && !form.persona.selectedOptions[0].defaultSelected) fields.set("domain", "all");
    location.assign(`${action}?${fields}`);
  };
  form.addEventListener("pointerdown", () => (isByKeyboard = false));
  form.addEventListener("keydown", (event) => (event.key === "Enter" ? go() : (isByKeyboard = true)));
  form.addEventListener("change", () => isByKeyboard || go());
}

function moveAmongItems(step) {
  const stops = [...document.querySelectorAll(`main :is(${STOPS})`)].filter((stop) => stop.checkVisibility());
  const at = stops.indexOf(document.activeElement);
  (at < 0 ? stops.find((stop) => stop.matches("a")) : stops[at + step])?.focus();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isTyping = event.target.matches("input, textarea, select");
  const isOnStop = event.target.matches(STOPS);
  const step = (isOnStop && { ArrowDown: 1, ArrowUp: -1 }[event.key]) || (!isTyping && { j: 1, k: -1 }[event.key]);
  if (step) moveAmongItems(step);
  else if (event.key !== "/" || isTyping) return;
  else if (location.pathname === "/") document.querySelector("input[type=search]")?.select();
  else document.querySelector(".brand").click();
  event.preventDefault();
});

addEventListener("load", () => returnToPlace() || showMatch());

addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("form[data-submits]").forEach(followChoices);
  for (const element of document.querySelectorAll("[data-fetch]")) show(element, element.dataset.fetch);
  for (const details of document.querySelectorAll(".reword")) {
    details.addEventListener("toggle", () => details.querySelector("textarea").focus());
  }
  document.querySelector("[data-theme-switch]").addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  });
});
