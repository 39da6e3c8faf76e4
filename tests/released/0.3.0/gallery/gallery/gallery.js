"use strict";
// Names come from users' files, so they only ever reach the page through textContent and attributes.

const PAGE_SIZE = 48;
const MOST_LABELS = 40;
const MOST_THUMBNAIL_MARKS = 150;
const LABEL_HEIGHT = 17;

const byId = (id) => document.getElementById(id);
const state = { layers: {}, section: null, scenes: [], selected: 0, page: -1 };
const contents = new Map(); // by scene number: a promise of its size, marks and facts
const waiting = new Map();
const ruler = document.createElement("canvas").getContext("2d");
ruler.font = "600 12px system-ui, sans-serif";

function html(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

function svg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

// Called by each scene's script.
function sceneLoaded(number, content) {
  waiting.get(number)(content);
}

function loadScene(number) {
  if (!contents.has(number)) {
    contents.set(number, new Promise((resolve) => {
      waiting.set(number, resolve);
      const script = html("script", { src: `gallery/${number}.js`, onload: () => script.remove() });
      script.onerror = () => resolve({ size: [4, 3], marks: [], facts: [`gallery/${number}.js is missing`] });
      document.head.append(script);
    }));
  }
  return contents.get(number);
}

// Drawing

function visibleMarks(content) {
  const top = Number(byId("top").value);
  const minScore = Number(byId("score").value);
  const depth = Object.keys(state.layers);
  return content.marks
    .filter((mark) => state.section.layers[mark.layer] && (mark.rank ?? 0) <= top && (mark.score ?? 1) >= minScore)
    .sort((a, b) => depth.indexOf(a.layer) - depth.indexOf(b.layer) || (b.rank ?? 0) - (a.rank ?? 0));
}

const isThin = (mark) => mark.faint || state.layers[mark.layer].thin;

function outline(mark, kind) {
  const [x1, y1, x2, y2] = mark.box;
  const layer = state.layers[mark.layer];
  const classes = [kind, layer.dashed && "dashed", isThin(mark) && "thin"].filter(Boolean).join(" ");
  const attributes = { class: classes, x: x1, y: y1, width: x2 - x1 + 1, height: y2 - y1 + 1 };
  if (kind === "mark") Object.assign(attributes, { stroke: layer.color, "data-layer": mark.layer });
  return Object.assign(svg("rect", attributes), { mark });
}

// Labels keep their size on screen, and each takes a corner of its box that no other has taken.
function labels(marks, [width, height], zoom) {
  const taken = [];
  const group = svg("g", { transform: `scale(${1 / zoom})` });
  for (const mark of marks.filter((each) => each.label).reverse().slice(0, MOST_LABELS)) {
    const text = mark.label.slice(0, 48);
    const length = ruler.measureText(text).width + 8;
    const [x1, y1, x2, y2] = mark.box.map((value) => value * zoom);
    const spot = [[x1, y1 - LABEL_HEIGHT], [x1, y1], [x2 - length, y1], [x1, y2 - LABEL_HEIGHT], [x1, y2]]
      .map(([x, y]) => [Math.max(0, Math.min(x, width * zoom - length)), Math.max(0, Math.min(y, height * zoom - LABEL_HEIGHT))])
      .find(([x, y]) => !taken.some(([u, v, other]) => x < u + other && u < x + length && Math.abs(y - v) < LABEL_HEIGHT));
    if (!spot) continue;
    taken.push([...spot, length]);
    group.append(svg("g", { class: "label", transform: `translate(${spot})` },
      svg("rect", { width: length, height: LABEL_HEIGHT, rx: 2, fill: state.layers[mark.layer].color }),
      svg("text", { x: 4, y: 13 }, text)));
  }
  return group;
}

// Keeps the photo when only the marks change, so that dragging a slider does not flicker.
function paint(target, photo, [width, height], overlay) {
  if (target.dataset.photo !== photo) {
    target.dataset.photo = photo;
    target.setAttribute("viewBox", `0 0 ${width} ${height}`);
    target.replaceChildren(svg("image", { href: photo, width, height, preserveAspectRatio: "none" }), svg("g"));
  }
  target.lastChild.replaceChildren(overlay.reduce((all, part) => (all.append(part), all), new DocumentFragment()));
}

async function drawThumbnail(card) {
  const content = await loadScene(card.number);
  const marks = visibleMarks(content).slice(-MOST_THUMBNAIL_MARKS);
  paint(card.firstChild, `gallery/${card.number}-small.jpg`, content.size, marks.map((mark) => outline(mark, "mark")));
}

async function drawLarge() {
  const scene = state.scenes[state.selected];
  const large = byId("large");
  byId("tooltip").hidden = true;
  byId("name").textContent = scene ? [scene.name, scene.caption].filter(Boolean).join(" · ") : "No images";
  if (!scene) {
    large.replaceChildren();
    large.dataset.photo = "";
    byId("facts").replaceChildren();
    return;
  }
  const content = await loadScene(scene.number);
  if (scene !== state.scenes[state.selected]) return;
  const marks = visibleMarks(content);
  const stage = byId("stage");
  const zoom = Math.min(stage.clientWidth / content.size[0], stage.clientHeight / content.size[1]);
  const outlines = marks.flatMap((mark) => (isThin(mark) ? ["mark"] : ["edge", "mark"]).map((kind) => outline(mark, kind)));
  paint(large, `gallery/${scene.number}.jpg`, content.size, [...outlines, labels(marks, content.size, zoom)]);
  byId("facts").replaceChildren(...content.facts.slice(0, 500).map((fact) => html("li", {}, fact)));
}

function redraw() {
  byId("top-value").value = byId("top").value;
  byId("score-value").value = Number(byId("score").value).toFixed(2);
  drawLarge();
  for (const card of byId("grid").children) drawThumbnail(card);
}

// Of the boxes under the pointer, names the one whose edge is nearest.
function hover(event) {
  const large = byId("large");
  const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(large.getScreenCTM().inverse());
  let nearest = null;
  let shortest = Infinity;
  for (const element of event.type === "pointerleave" ? [] : large.querySelectorAll(".mark")) {
    const [x1, y1, x2, y2] = element.mark.box;
    const distance = Math.min(x - x1, y - y1, x2 + 1 - x, y2 + 1 - y);
    if (distance >= -2 && Math.abs(distance) <= shortest) [nearest, shortest] = [element, Math.abs(distance)];
  }
  large.querySelector(".hovered")?.classList.remove("hovered");
  const tooltip = byId("tooltip");
  tooltip.hidden = !nearest;
  if (!nearest) return;
  nearest.classList.add("hovered");
  const { layer, box, label, detail, rank, score } = nearest.mark;
  const title = rank ? `rank ${rank}${score === undefined ? "" : `, score ${score.toFixed(3)}`}` : [state.layers[layer].title, label].filter(Boolean).join(": ");
  tooltip.textContent = [title, detail, `x1 y1 x2 y2: ${box.map((value) => value.toFixed(1)).join(", ")}`].filter(Boolean).join("\n");
  tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 14, innerWidth - tooltip.offsetWidth - 4))}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
}

// Navigation

function showPage(page) {
  state.page = page;
  const first = page * PAGE_SIZE;
  const cards = state.scenes.slice(first, first + PAGE_SIZE).map((scene, offset) => {
    const onclick = () => {
      select(first + offset);
      byId("viewer").scrollIntoView({ block: "nearest" });
    };
    return html("button", { className: "card", title: scene.name, number: scene.number, onclick },
      svg("svg"), html("span", {}, scene.name), html("small", {}, scene.caption));
  });
  byId("grid").replaceChildren(...cards);
  byId("grid").scrollTop = 0;
  cards.forEach(drawThumbnail);
  const pages = Math.ceil(state.scenes.length / PAGE_SIZE);
  byId("pager").hidden = pages < 2;
  byId("page").textContent = `${page + 1} / ${pages}`;
  byId("previous-page").disabled = page === 0;
  byId("next-page").disabled = page >= pages - 1;
}

function select(index) {
  state.selected = Math.max(0, Math.min(index, state.scenes.length - 1));
  const page = Math.floor(state.selected / PAGE_SIZE);
  if (page !== state.page) showPage(page);
  const grid = byId("grid");
  [...grid.children].forEach((card, offset) => {
    const current = offset === state.selected % PAGE_SIZE;
    card.setAttribute("aria-current", current);
    if (current && grid.scrollHeight > grid.clientHeight) card.scrollIntoView({ block: "nearest" });
  });
  byId("previous").disabled = state.selected === 0;
  byId("next").disabled = state.selected >= state.scenes.length - 1;
  drawLarge();
}

function listScenes() {
  const { scenes, total, worstFirst } = state.section;
  const wanted = byId("search").value.trim().toLowerCase();
  const collator = new Intl.Collator(undefined, { numeric: true });
  const orders = { worst: () => 0, file: (a, b) => a.position - b.position, name: (a, b) => collator.compare(a.name, b.name) };
  state.scenes = scenes
    .map(([number, name, caption, position]) => ({ number, name, caption, position }))
    .filter((scene) => `${scene.name} ${scene.caption}`.toLowerCase().includes(wanted))
    .sort(orders[byId("order").value]);
  const count = (value) => value.toLocaleString("en");
  byId("count").textContent = `Showing ${count(scenes.length)} of ${count(total)} images`
    + (scenes.length < total ? ` (the ${worstFirst ? "worst" : "first"}; --limit shows more)` : "")
    + (wanted ? `, ${count(state.scenes.length)} matching` : "");
  state.page = -1;
  select(0);
}

function openSection(section, top) {
  state.section = section;
  for (const tab of byId("sections").children) tab.setAttribute("aria-current", tab.section === section);
  byId("sliders").hidden = !section.mostProposals;
  Object.assign(byId("top"), { max: Math.max(1, section.mostProposals), value: top });
  byId("order").options[0].hidden = !section.worstFirst;
  byId("order").value = section.worstFirst ? "worst" : "file";
  byId("layers").replaceChildren(...Object.entries(section.layers).reverse().map(([name, checked]) => {
    const { title, color, dashed } = state.layers[name];
    const onchange = (event) => {
      section.layers[name] = event.target.checked;
      redraw();
    };
    const swatch = html("span", { className: dashed ? "swatch dashed" : "swatch" });
    swatch.style.color = color;
    return html("label", {}, html("input", { type: "checkbox", name, checked, onchange }), swatch, title);
  }));
  listScenes();
  redraw();
}

function onKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.matches("#search, select, [type=range]")) {
    if (event.key === "Escape" || event.key === "Enter") event.target.blur();
    return;
  }
  const columns = getComputedStyle(byId("grid")).gridTemplateColumns.split(" ").length;
  const steps = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns, PageUp: -PAGE_SIZE, PageDown: PAGE_SIZE, Home: -Infinity, End: Infinity };
  if (event.key === "/") byId("search").focus();
  else if (event.key in steps) select(state.selected + steps[event.key]);
  else return;
  event.preventDefault();
}

// Called by index.js.
function startGallery({ sections, layers, top, minScore }) {
  state.layers = layers;
  byId("score").value = minScore;
  byId("sections").append(...sections.map((section) => html("button", { section, onclick: () => openSection(section, top) }, section.title)));
  for (const slider of [byId("top"), byId("score")]) {
    slider.oninput = () => {
      // Whoever moves a slider wants to see proposals.
      state.section.layers.proposal = document.querySelector("[name=proposal]").checked = true;
      redraw();
    };
  }
  byId("search").oninput = byId("order").onchange = listScenes;
  byId("previous").onclick = () => select(state.selected - 1);
  byId("next").onclick = () => select(state.selected + 1);
  byId("previous-page").onclick = () => select((state.page - 1) * PAGE_SIZE);
  byId("next-page").onclick = () => select((state.page + 1) * PAGE_SIZE);
  for (const type of ["pointermove", "pointerdown"]) byId("large").addEventListener(type, hover);
  byId("large").addEventListener("pointerleave", (event) => event.pointerType === "mouse" && hover(event));
  addEventListener("keydown", onKey);
  addEventListener("resize", drawLarge);
  openSection(sections[0], top);
}
