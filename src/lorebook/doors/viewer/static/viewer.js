// Every page works without this script. It adds typing ahead, shortcuts and the choice of theme.
"use strict";

const root = document.documentElement;
root.dataset.theme = localStorage.getItem("theme") ?? "";

/** Fill an element with the result on another page. A later call for the same element cancels an earlier one. */
async function show(element, address) {
  element.request?.abort();
  const { signal } = (element.request = new AbortController());
  element.ariaBusy = "true";
  try {
    const text = await (await fetch(address, { signal })).text();
    const result = new DOMParser().parseFromString(text, "text/html").getElementById("result");
    element.replaceChildren(...(result?.childNodes ?? [text]));
  } catch {
    if (signal.aborted) return;
    element.textContent = "The viewer has stopped. Start it again with: lorebook gui --open";
  }
  element.ariaBusy = "false";
}

function followTyping(form) {
  let timer;
  const update = () => {
    const fields = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const address = form.getAttribute("action") + (fields.size ? `?${fields}` : "");
    history.replaceState(null, "", address);
    for (const kept of document.querySelectorAll(".view input")) kept.value = fields.get(kept.name) ?? "";
    show(document.getElementById("result"), address);
  };
  form.addEventListener("input", () => {
    clearTimeout(timer);
    timer = setTimeout(update, 120);
  });
}

function moveAmongItems(step) {
  const stops = [...document.querySelectorAll("main input[type=search], main a.text")];
  stops[stops.indexOf(document.activeElement) + step]?.focus();
}

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.isComposing) return;
  const isTyping = event.target.matches("input, textarea, select");
  const isOnStop = event.target.matches("input[type=search], a.text");
  const step = (isOnStop && { ArrowDown: 1, ArrowUp: -1 }[event.key]) || (!isTyping && { j: 1, k: -1 }[event.key]);
  if (step) moveAmongItems(step);
  else if (event.key !== "/" || isTyping) return;
  else if (location.pathname === "/") document.querySelector("input[type=search]")?.select();
  else document.querySelector(".brand").click();
  event.preventDefault();
});

addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("form[data-live]").forEach(followTyping);
  for (const form of document.querySelectorAll("form[data-submits]")) form.addEventListener("change", () => form.submit());
  for (const element of document.querySelectorAll("[data-fetch]")) show(element, element.dataset.fetch);
  for (const details of document.querySelectorAll(".reword")) {
    details.addEventListener("toggle", () => details.querySelector("textarea").focus());
  }
  document.querySelector("[data-theme-switch]").addEventListener("click", () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    localStorage.setItem("theme", (root.dataset.theme = isDark ? "light" : "dark"));
  });
});
