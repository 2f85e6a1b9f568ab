// Choosing a component, arrow keys and dialogs. Everything else is plain links and forms.

import {refresh} from "./live.js";

const STEPS = {ArrowUp: -1, ArrowLeft: -1, ArrowDown: 1, ArrowRight: 1, PageUp: -10, PageDown: 10};

// The link changes only a part of the page, so the page keeps its place.
async function followInPlace(event, link) {
  if (event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", link.href);
  await refresh();
  // On a phone, the panel that has opened may cover the link.
  if (link.matches(".node")) link.scrollIntoView({block: "nearest"});
}

// A tree or a chart is one stop for Tab, and arrow keys move inside it.
function moveByArrow(event, group) {
  const links = [...group.querySelectorAll("a")];
  const from = links.indexOf(event.target);
  const to = {Home: 0, End: links.length - 1}[event.key] ?? from + STEPS[event.key];
  if (Number.isNaN(to) || event.altKey || event.metaKey) return;
  event.preventDefault();
  links[Math.min(Math.max(to, 0), links.length - 1)].focus();
}

function keepTabInside(event, dialog) {
  const stops = [...dialog.querySelectorAll("a, button, input")];
  event.preventDefault();
  stops.at((stops.indexOf(event.target) + (event.shiftKey ? -1 : 1)) % stops.length).focus();
}

addEventListener("click", event => {
  const link = event.target.closest("a[data-in-place]");
  if (link) followInPlace(event, link);
  const opener = event.target.closest("[data-opens]");
  if (opener) document.getElementById(opener.dataset.opens).showModal();
});

addEventListener("keydown", event => {
  const group = event.target.closest("[data-arrows]");
  if (group) moveByArrow(event, group);
  const dialog = document.querySelector("dialog:modal");
  if (dialog && event.key === "Tab") keepTabInside(event, dialog);
});

const chosen = document.querySelector(".tree [aria-current]");
(chosen ?? document.querySelector(".chart [aria-current]"))?.scrollIntoView({block: "nearest"});
