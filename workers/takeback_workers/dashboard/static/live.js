// Keeps the parts marked `data-live` current, by asking for the same page again.

const pulse = document.getElementById("pulse");
const liveParts = page => [...page.querySelectorAll("[data-live]")];
const layout = page => liveParts(page).map(part => part.id).join();

function report(state, text) {
  pulse.className = state;
  if (pulse.textContent !== text) pulse.textContent = text;
}

const reportAnswer = ok => ok ? report("live", "Live") : report("stale", "Retrying");

// Text is being copied from it, or a link in it is half clicked.
function inUse(part) {
  const selection = getSelection();
  return part.matches(":active") || (!selection.isCollapsed && selection.containsNode(part, true));
}

function update(part, fresh) {
  if (part.isEqualNode(fresh) || inUse(part)) return;
  const focused = part.contains(document.activeElement) && document.activeElement.href;
  part.replaceWith(fresh);
  [...fresh.querySelectorAll("a")].find(link => link.href === focused)?.focus({preventScroll: true});
}

async function refresh() {
  const asked = location.search;
  const response = await fetch(location.origin + location.pathname + asked);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (asked !== location.search) return;
  if (layout(page) === layout(document)) {
    const parts = liveParts(document);
    liveParts(page).forEach((fresh, place) => update(parts[place], fresh));
  } else if (page.querySelector("main")) {
    // An outage has begun or ended, or the app is gone.
    location.reload();
  } else {
    throw new Error(response.statusText);
  }
  reportAnswer(response.ok);
  return response.ok;
}

// Choosing a component only changes what is beside the tree, so the page keeps its place.
addEventListener("click", event => {
  const node = event.target.closest("a.node");
  if (!node || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.replaceState(null, "", node.href);
  refresh().catch(() => location.reload());
});

if (layout(document)) {
  reportAnswer(!document.querySelector(".outage"));
  for (let pause = 1000; ; ) {
    await new Promise(resolve => setTimeout(resolve, pause));
    if (document.hidden) continue;
    const began = performance.now();
    const served = await refresh().catch(() => report("stale", "Not updating"));
    // A page that is slow to make costs the agents' Redis time, so it is asked for less often.
    const rest = served ? 20 * (performance.now() - began) : 0;
    pause = Math.min(Math.max(1000, rest), 10_000);
  }
}
