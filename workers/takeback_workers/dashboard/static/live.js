// Keeps a page current by asking for it again, and changing only the elements that differ.
// Elements are matched by their id, so scroll, focus and selected text stay where they are.

const POLL_MS = 1000;
const FRESH_MS = 2500;
const LONGEST_REST_MS = 10_000;
const GIVE_UP_MS = 30_000;

const main = document.querySelector("main");
const pulse = document.getElementById("pulse");
const outage = document.getElementById("outage");
let newestRequest = 0;
let staleTimer;

function report(state, text) {
  pulse.className = state;
  if (main.hasAttribute("data-live") && pulse.textContent !== text) pulse.textContent = text;
}

function reportStale(cause = "") {
  report("stale", "Not live");
  if (outage.textContent !== cause) outage.textContent = cause;
}

// "Live" runs out by itself, so a request that hangs cannot leave it standing.
function reportFresh(askedAt) {
  const left = askedAt + FRESH_MS - performance.now();
  clearTimeout(staleTimer);
  if (left <= 0 || main.querySelector(".outage")) return reportStale();
  report("live", "Live");
  outage.textContent = "";
  staleTimer = setTimeout(reportStale, left);
}

// What the reader is about to click, is working on, or has chosen.
function anchors() {
  const inView = element => {
    const box = element.getBoundingClientRect();
    return box.bottom > 0 && box.top < innerHeight;
  };
  return [":is(a, button):hover", ":focus", ".tree [aria-current]"]
    .map(selector => main.querySelector(selector))
    .filter(element => element && inView(element) && !element.closest("aside, dialog"));
}

// Scrolls by as much as the anchor has moved, and makes room where the page is too short for that.
function keepingPlace(change) {
  const top = element => element.getBoundingClientRect().top;
  const places = anchors().map(element => [element, top(element)]);
  change();
  const [anchor, wasAt] = places.find(([element]) => element.isConnected) ?? [];
  const room = document.body.style;
  if (!anchor) return room.removeProperty("--room-above");
  if (Math.abs(top(anchor) - wasAt) < 1) return;
  room.removeProperty("--room-above");
  const wanted = scrollY + top(anchor) - wasAt;
  room.setProperty("--room-above", `${Math.max(-wanted, 0)}px`);
  room.minHeight = `${wanted + innerHeight}px`;
  scrollTo(scrollX, wanted);
}

// Scrolling cannot keep a button that is going away, or a chart that moves sideways.
function wouldMoveUnderPointer(page) {
  const button = main.querySelector(".button[id]:hover");
  const chart = main.querySelector("[data-hold]:hover");
  return (
    (button && !page.getElementById(button.id)) ||
    (chart && chart.dataset.hold !== page.getElementById(chart.id)?.dataset.hold)
  );
}

const keepUserState = {
  beforeNodeMorphed: node => !(node.id && node.matches("form, dialog")),
  beforeAttributeUpdated: name => name !== "open",
};

export async function refresh() {
  const request = ++newestRequest;
  const askedAt = performance.now();
  let page;
  try {
    // A fetch may not have a login in its address, as `location.href` can.
    const address = location.origin + location.pathname + location.search;
    const response = await fetch(address, {signal: AbortSignal.timeout(GIVE_UP_MS)});
    page = new DOMParser().parseFromString(await response.text(), "text/html");
  } catch {
    page = null;
  }
  if (request !== newestRequest) return;
  if (!page?.querySelector("main#main")) return reportStale("The dashboard does not answer.");
  const failure = page.querySelector("#failure.outage p");
  if (failure) return reportStale(main.querySelector("#failure") ? "" : failure.textContent);
  if (wouldMoveUnderPointer(page)) {
    clearTimeout(staleTimer);
    return report("paused", "Paused");
  }
  document.title = page.title;
  keepingPlace(() => Idiomorph.morph(main, page.querySelector("main"), {callbacks: keepUserState}));
  reportFresh(askedAt);
}

async function poll() {
  const began = performance.now();
  if (!document.hidden && main.hasAttribute("data-live")) await refresh();
  // A page that is slow to make costs the agents' Redis time, so it is asked for less often.
  const isOutage = outage.textContent || main.querySelector(".outage");
  const rest = isOutage ? 0 : Math.min(4 * (performance.now() - began), LONGEST_REST_MS);
  setTimeout(poll, Math.max(POLL_MS, rest));
}

reportFresh(0);
setTimeout(poll, POLL_MS);
// The browser's copy from before Back was pressed may offer what has since been done.
addEventListener("pageshow", event => event.persisted && location.reload());
