"use strict";
// Regroups and filters the hosts, and shows the failure that the reader chooses. script_data.py describes the data.
// Names enter the document only as text nodes, never as markup.

const byId = (id) => document.getElementById(id);
const all = (selector, parent = document) => [...parent.querySelectorAll(selector)];
const { noun: machineNoun, machines, choices } = JSON.parse(byId("data").textContent);
const panel = byId("panel");
const views = all(".view");
const cards = all(".host");
const MOST_LOADS = 5;

const cardOf = (number) => byId(`h${number}`);
const markOf = (number) => byId(`m${number}`);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

function list(items, contentOf) {
  const made = element("ul", "");
  for (const item of items) made.append(element("li", "", ...contentOf(item)));
  return made;
}

const nameOf = (text) => element("bdi", "", text);

// Grouping and filtering

function showView(index) {
  views.forEach((view, each) => (view.hidden = each !== index));
  all("[data-view]").forEach((button, each) => button.setAttribute("aria-pressed", each === index));
  for (const group of all(".group", views[index])) {
    group.querySelector(".cards").append(...group.dataset.hosts.split(" ").map(cardOf));
  }
  filter();
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const onlyTrouble = byId("only-trouble").checked;
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  for (const mark of all("#drawing .vm[id]")) mark.classList.toggle("match", words.length > 0 && matches(mark.title));
  for (const group of all(".view:not([hidden]) .group")) {
    const isGroupNamed = matches(group.querySelector("h3 button")?.title ?? "");
    for (const card of all(".host", group)) {
      const isWanted = isGroupNamed || matches(card.querySelector("button").title) || card.querySelector(".match");
      card.hidden = !isWanted || (onlyTrouble && !card.classList.contains("has-trouble"));
    }
    group.hidden = !group.querySelector(".host:not([hidden])");
  }
  for (const group of all(".without-host")) group.hidden = words.length > 0 && !group.querySelector(".match");
  const shown = cards.filter((card) => !card.hidden).length;
  byId("matches").textContent = words.length || onlyTrouble ? `Showing ${shown} of ${counted(cards.length, "host")}` : "";
}

// The chosen failure in the drawing

let chosen = null;
let undo = [];

function addClass(target, className) {
  target.classList.add(className);
  undo.push(() => target.classList.remove(className));
}

function addChild(parent, child) {
  parent.append(child);
  undo.push(() => child.remove());
}

function highlight(failure) {
  for (const card of failure.hosts.map(cardOf)) {
    addClass(card, "fails");
    addChild(card.querySelector("h4"), element("span", "tag critical solid", "Fails"));
  }
  for (const [, numbers] of failure.notRestarted) numbers.forEach((number) => addClass(markOf(number), "stays-down"));
  for (const [number, host] of failure.restarts) {
    const copy = markOf(number).cloneNode(true);
    copy.removeAttribute("id");
    copy.classList.remove("match", "problem");
    copy.classList.add("arrives");
    addChild(cardOf(host).querySelector(".vms"), copy);
    addClass(markOf(number), "leaves");
  }
  for (const [host, percent] of failure.loads) {
    const card = cardOf(host);
    const bar = card.querySelector(".after");
    addClass(card, "receives");
    if (!bar) continue; // The size of the host is not known.
    bar.setAttribute("width", `${percent}%`);
    undo.push(() => bar.removeAttribute("width"));
    addChild(card.querySelector(".load b"), element("b", percent > 100 ? "critical" : "accent", ` → ${percent}%`));
  }
}

// The chosen failure in words

function describeQuorums({ quorums }) {
  if (!quorums.length) return [element("p", "ok", "No quorum is lost.")];
  return [
    element("h4", "critical", `${counted(quorums.length, "quorum")} lost`),
    list(quorums, ({ cluster, pool, isRestored }) => [
      element("b", "", nameOf(cluster)),
      " ",
      nameOf(pool),
      element("p", "muted", isRestored ? "It returns once HA has restarted its members." : "HA cannot bring it back."),
    ]),
  ];
}

function describeSurvivors({ survivors, memoryPercent, overcommitted, loads }) {
  if (!survivors) return [element("h4", "", "No host is left in the compute cluster")];
  const parts = [element("h4", "", `${counted(survivors, "host")} left, with ${memoryPercent}% of memory in use`)];
  if (overcommitted) parts.push(element("p", "warning", `Memory is overcommitted on ${counted(overcommitted, "host")}.`));
  const load = ([host, percent]) => [nameOf(choices[host].name), element("span", "value", ` rises to ${percent}%`)];
  parts.push(list(loads.slice(0, MOST_LOADS), load));
  if (loads.length > MOST_LOADS) {
    const summary = element("summary", "muted", counted(loads.length - MOST_LOADS, "more host"));
    parts.push(element("details", "", summary, list(loads.slice(MOST_LOADS), load)));
  }
  return parts;
}

function describeMachines({ notRestarted, restarts }) {
  const parts = [];
  const stuck = notRestarted.reduce((sum, [, numbers]) => sum + numbers.length, 0);
  if (stuck) {
    const names = (numbers) => numbers.map((number) => machines[number]).join(", ");
    parts.push(
      element("h4", "warning", `${counted(stuck, machineNoun)} not restarted`),
      list(notRestarted, ([reason, numbers]) => [element("p", "names", names(numbers)), element("p", "muted", reason)]),
    );
  }
  if (restarts.length) {
    const target = (host) => element("span", "value", " on ", nameOf(choices[host].name));
    parts.push(
      element("h4", "", `${counted(restarts.length, machineNoun)} restarted by HA`),
      list(restarts, ([number, host]) => [nameOf(machines[number]), target(host)]),
    );
  }
  return parts.length ? parts : [element("p", "", `No ${machineNoun} goes down.`)];
}

function describe({ title, hosts, failure }) {
  const close = element("button", "close", "Close");
  close.addEventListener("click", closePanel);
  if (failure) {
    const parts = [...describeQuorums(failure), ...describeSurvivors(failure), ...describeMachines(failure)];
    return [close, element("h3", "", `If ${title} fails`), ...parts];
  }
  const marks = hosts.flatMap((host) => all(".vm[id]", cardOf(host)));
  return [
    close,
    element("h3", "", `The ${title} is out of service`),
    element("p", "", "Its failure would take nothing more down."),
    list(marks, (mark) => [nameOf(mark.title)]),
  ];
}

function choose(number) {
  undo.forEach((step) => step());
  undo = [];
  chosen = number;
  document.body.classList.toggle("has-choice", number !== null);
  for (const button of all("#drawing [data-choice]")) {
    button.setAttribute("aria-pressed", Number(button.dataset.choice) === number);
  }
  if (number === null) {
    const hint = "Choose a host, or the name of a group of hosts, to see what goes down with it and where that restarts.";
    panel.replaceChildren(element("h3", "", "What if it fails?"), element("p", "muted", hint));
    return;
  }
  if (choices[number].failure) highlight(choices[number].failure);
  panel.replaceChildren(...describe(choices[number]));
  panel.scrollTop = 0;
}

const buttonOf = (number) => document.querySelector(`.view:not([hidden]) [data-choice="${number}"]`);

function closePanel() {
  buttonOf(chosen)?.focus({ preventScroll: true });
  choose(null);
}

// Follow a name in a table to its place in the drawing.
function reveal(number) {
  const view = views.findIndex((each) => each.querySelector(`[data-choice="${number}"]`));
  byId("search").value = "";
  byId("only-trouble").checked = false;
  showView(view);
  choose(number);
  buttonOf(number).focus({ preventScroll: true });
  buttonOf(number).scrollIntoView();
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-choice], [data-view]") ?? target.closest(".host")?.querySelector("button");
  if (!button) return;
  const number = Number(button.dataset.choice);
  if (button.dataset.view) showView(Number(button.dataset.view));
  else if (!button.closest("#drawing")) reveal(number);
  else choose(number === chosen ? null : number);
});
document.addEventListener("keydown", ({ key }) => {
  if (key === "Escape" && chosen !== null) closePanel();
});
byId("controls").addEventListener("input", filter);

// On a narrow screen, the style sheet puts each cell on its own line, after the heading of its column.
for (const table of all("table")) {
  const headings = all("th", table).map((heading) => heading.textContent);
  if (headings.length) for (const cell of all("td", table)) cell.dataset.heading = headings[cell.cellIndex];
}
byId("controls").hidden = panel.hidden = cards.length === 0;
document.body.classList.add("has-script");
choose(null);
