// Says so while rq-dashboard's page is out of date. Its own scripts fail without a word.

const pulse = document.getElementById("pulse");
const SLOW_MS = 2000;
let slowTimer;

function report(text) {
  pulse.className = "stale";
  pulse.textContent = text;
}

// It also asks for a list of servers at an address that has none.
const isRefresh = request => request.url.endsWith(".json");

$(document)
  .ajaxSend((event, answer, request) => {
    if (isRefresh(request)) slowTimer ??= setTimeout(report, SLOW_MS, "Not live");
  })
  .ajaxComplete((event, answer, request) => {
    if (!isRefresh(request)) return;
    slowTimer = clearTimeout(slowTimer);
    report(answer.status === 200 ? "" : "Not live");
  });
