// Every page works without this script. It adds keys, local times and live progress.
"use strict";

const all = (selector) => document.querySelectorAll(selector);

function showLocalTimes() {
  for (const time of all("time[datetime]")) {
    const moment = new Date(time.dateTime);
    const year = moment.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
    const parts = { year, month: "short", day: "numeric", hour: "numeric", minute: "2-digit" };
    time.title = time.textContent;
    time.textContent = moment.toLocaleString(undefined, parts);
  }
}

// A shared or reloaded address should not repeat "Saved".
function tidyAddress() {
  const address = new URL(location);
  if (address.searchParams.has("done")) {
    for (const name of ["done", "last"]) address.searchParams.delete(name);
    history.replaceState(null, "", address);
  }
}

function applyFiltersAtOnce() {
  for (const select of all("[data-filters] select")) {
    const { form } = select;
    // Arrow keys change the choice at each step, so the keyboard gets a button to apply it.
    select.addEventListener("keydown", () => form.classList.add("by-keys"));
    select.addEventListener("change", () => form.matches(".by-keys") || form.submit());
  }
}

function listenForKeys() {
  const toggle = document.querySelector("[data-shortcuts]");
  if (!toggle) return;
  const show = () => document.body.classList.toggle("has-keys", toggle.checked);
  toggle.checked = localStorage.getItem("shortcuts") !== "off";
  toggle.parentElement.hidden = false;
  toggle.addEventListener("change", () => {
    localStorage.setItem("shortcuts", toggle.checked ? "on" : "off");
    show();
  });
  show();
  document.addEventListener("keydown", (event) => {
    const field = event.target.closest("input:not([type=checkbox]), textarea, select");
    if (event.key === "Escape") {
      for (const open of all(".confirm[open]")) open.open = false;
      field?.blur();
    }
    // A key that is held down must not label one reply after another.
    const isShortcut = !(event.repeat || event.ctrlKey || event.metaKey || event.altKey);
    if (field || !isShortcut || !toggle.checked) return;
    const target = document.querySelector(`[data-key="${CSS.escape(event.key.toLowerCase())}"]`);
    if (!target?.offsetParent) return;
    event.preventDefault();
    if (target.matches("input")) target.focus();
    else target.click();
  });
}

function guardForms() {
  for (const form of all("form[method=post]")) {
    form.addEventListener("submit", (event) => {
      if (form.ariaBusy) return event.preventDefault();
      form.ariaBusy = "true";
      form.dataset.unsaved &&= "";
      const button = event.submitter;
      const words = button?.textContent;
      if (button && form.dataset.busy) button.textContent = form.dataset.busy;
      // The browser may show this page again, as it was left.
      addEventListener("pageshow", () => {
        form.ariaBusy = null;
        if (button && form.dataset.busy) button.textContent = words;
      });
    });
  }
  for (const form of all("[data-unsaved]")) {
    form.addEventListener("input", () => (form.dataset.unsaved = "yes"));
    addEventListener("beforeunload", (event) => {
      if (form.dataset.unsaved) event.preventDefault();
    });
  }
}

async function followProgress() {
  const panel = document.querySelector("[data-running]");
  while (panel) {
    await new Promise((resolve) => setTimeout(resolve, 700));
    const text = await fetch(location).then((answer) => answer.text(), () => "");
    const next = new DOMParser().parseFromString(text, "text/html").querySelector("[data-running]");
    if (!next) return location.reload();
    for (const part of ["progress", "[data-count]"]) {
      panel.querySelector(part).replaceWith(next.querySelector(part));
    }
  }
}

function revealChosenReply() {
  const chosen = document.querySelector(".list [aria-current]");
  const list = chosen?.closest("ul");
  if (list) list.scrollTop = chosen.offsetTop - list.offsetTop - list.clientHeight / 3;
}

document.body.classList.add("has-script");
showLocalTimes();
tidyAddress();
applyFiltersAtOnce();
listenForKeys();
guardForms();
revealChosenReply();
followProgress();
