const APP = "trip";
const AGENTS = ["editor", "flights", "hotels"];
const given = new URLSearchParams(location.hash.slice(1));
const api = given.get("api") ?? "api";
const element = (id) => document.getElementById(id);
const say = (words) => (element("status").textContent = words);
let card;

async function post(path, body) {
  const headers = { Authorization: `Bearer ${given.get("token")}` };
  const response = await fetch(api + path, { method: "POST", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!answer.ok) throw new Error(answer.message);
  return answer;
}

const call = (tool, args) => post(`/tools/${tool}`, { app: APP, ...args });

// The page never changes the card itself. What a button did comes back as an event, in every tab.
const act = (tool, args) => () =>
  call(tool, args).then(() => say("Live"), (error) => say(error.message));

async function watch() {
  const { ticket } = await post(`/events/tickets?app=${APP}`);
  const events = new EventSource(`${api}/events?app=${APP}&ticket=${ticket}`);
  events.onopen = () => say("Live");
  events.onmessage = ({ data }) => {
    const { type, snapshot, delta } = JSON.parse(data);
    card = type === "STATE_SNAPSHOT" ? snapshot : jsonpatch.applyPatch(card, delta).newDocument;
    draw();
    listCheckpoints().catch((error) => say(error.message));
  };
  // It reconnects and resumes by itself, unless it is refused, as when its ticket has expired.
  events.onerror = () =>
    events.readyState === EventSource.CLOSED ? watchAgain() : say("Reconnecting…");
}

function watchAgain(error) {
  say(error?.message ?? "Reconnecting…");
  setTimeout(() => watch().catch(watchAgain), 1000);
}

function draw() {
  const renderer = new AdaptiveCards.AdaptiveCard();
  renderer.hostConfig = new AdaptiveCards.HostConfig({
    fontFamily: "system-ui, sans-serif",
    containerStyles: { emphasis: { backgroundColor: "#f1f3f6" } },
  });
  renderer.parse(structuredClone(card));
  element("card").replaceChildren(renderer.render() ?? "");
}

function row(name, verb, onclick) {
  const item = document.createElement("li");
  const button = Object.assign(document.createElement("button"), { textContent: verb, onclick });
  button.ariaLabel = `${verb} ${name}`;
  item.append(name, button);
  return item;
}

async function listCheckpoints() {
  const names = (await call("list_checkpoints")).checkpoints.map(({ name }) => name);
  const list = element("checkpoints");
  if (list.dataset.names === JSON.stringify(names)) return; // so that a button keeps the focus
  list.dataset.names = JSON.stringify(names);
  // Going back is meant to take the agents' work back, which needs force. Undo brings it back.
  const restore = (checkpoint) => act("restore", { to: { checkpoint }, force: true });
  list.replaceChildren(...names.map((name) => row(name, "Restore", restore(name))));
}

// Undo takes back the newest step, whoever made it. Redo undoes your own last taking back.
element("undo").onclick = act("revert_work", { last: 1 });
element("redo").onclick = act("undo");
for (const agentId of AGENTS) {
  const takeBack = act("revert_work", { agentId, onConflict: "skip" });
  element("agents").append(row(agentId, "Take back", takeBack));
}
watch().catch(watchAgain);
