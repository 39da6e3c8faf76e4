"use strict";
// The selected image: its picture, the list under it, and the tooltip.

const MOST_ROWS = 500;
// In pixels of the screen. Of edges this close together, the more important mark's takes the pointer.
const SAME_EDGE = 2;
const REACH = 6;
const NOTHING = { scene: null, size: [4, 3], marks: [], picked: null };
const shown = { ...NOTHING };
let wantedScene = null;

const titleOf = (mark) => mark.title ?? (mark.label || layerOf(mark).title);
const cornersOf = (mark) => mark.box.map((value) => value.toFixed(1)).join(", ");

function highlight(mark, kind) {
  byId("world").querySelector(`.${kind}`)?.remove();
  if (mark) byId("world").append(rectangleOf(mark, shown.size, { class: kind }));
}

// All that zooming changes.
function showView() {
  const [left, top, scale] = transformOf(currentView());
  byId("world").setAttribute("transform", `translate(${left} ${top}) scale(${scale})`);
  byId("stage").classList.toggle("zoomed", state.zoom !== "");
  byId("stage").classList.toggle("pixels", state.zoom !== "" && scale >= 4);
  byId("zoom-value").value = shown.scene && state.zoom ? `${Math.round(100 * scale)}%` : "";
  const onScreen = (mark) => extentOf(mark, shown.size).map((value, index) => value * scale + (index % 2 ? top : left));
  const marks = shown.picked ? [shown.picked, ...shown.marks.filter((mark) => mark !== shown.picked)] : shown.marks;
  fill(byId("labels"), isHidden("labels") ? [] : labelsOf(marks, onScreen, stageExtent()));
  showTooltip(null);
}

function pick(mark, button) {
  shown.picked = mark;
  byId("facts").querySelector("[aria-current]")?.removeAttribute("aria-current");
  button.setAttribute("aria-current", true);
  highlight(mark, "picked");
  zoomToExtent(extentOf(mark, shown.size));
  byId("stage").scrollIntoView({ block: "nearest" });
}

function markRow(mark) {
  const swatch = swatchOf(mark.layer);
  const button = html("button", { onclick: () => pick(mark, button) }, swatch,
    html("span", {}, html("b", {}, titleOf(mark)), " · ", mark.detail || `[${cornersOf(mark)}]`));
  button.onpointerenter = () => highlight(mark, "hovered");
  button.onpointerleave = () => highlight(null, "hovered");
  return html("li", { className: mark.layer }, button);
}

// What is wrong comes first, then the boxes, then the counts and the file.
function showFacts(scene, notes) {
  const noteRows = (level) => notes.filter((note) => note[1] === level).map(([text]) => html("li", { className: `note ${level}` }, text));
  const listed = shown.marks.filter((mark) => layerOf(mark).listed);
  const more = listed.length > MOST_ROWS ? [html("li", { className: "note" }, `and ${withCommas(listed.length - MOST_ROWS)} more boxes`)] : [];
  const file = scene.image ? [html("li", { className: "note file" }, scene.image)] : [];
  fill(byId("facts"), [...noteRows("error"), ...noteRows("warning"), ...listed.slice(0, MOST_ROWS).map(markRow), ...more, ...noteRows("info"), ...file]);
}

async function showScene(scene, caption) {
  wantedScene = scene;
  const content = scene && await loadScene(scene.number);
  if (scene !== wantedScene) return;
  const asides = scene ? [caption, withShortHashes(fileOf(scene))].filter(Boolean) : [];
  fill(byId("name"), [scene ? withShortHashes(scene.name) : "No images", ...asides.map((text) => html("small", {}, ` · ${text}`))]);
  document.title = `${scene ? `${scene.name} · ` : ""}${state.section.title} · frcnn`;
  if (scene !== shown.scene) {
    // The thumbnail shows until the photo has loaded.
    const sources = scene ? new Set([thumbnailOf(scene.number, content), photoOf(scene.number)]) : [];
    fill(byId("photo"), [...sources].map((href) => photoElement(href, content.size)));
    byId("facts").scrollTop = 0;
  }
  Object.assign(shown, NOTHING, scene && { scene, size: content.size, marks: visibleMarks(content) });
  fill(byId("marks"), [...shown.marks].reverse().flatMap((mark) => edgedOutline(mark, shown.size)));
  highlight(null, "picked");
  if (scene) showFacts(scene, content.notes);
  else fill(byId("facts"), []);
  showView();
}

// Of the boxes under the pointer, the one whose edge is nearest.
function markAt([stageX, stageY]) {
  const [originX, originY, scale] = transformOf(currentView());
  const [x, y] = [(stageX - originX) / scale, (stageY - originY) / scale];
  let [nearest, shortest] = [null, Infinity];
  for (const mark of shown.marks) {
    const [left, top, right, bottom] = extentOf(mark, shown.size);
    const inside = scale * Math.min(x - left, y - top, right - x, bottom - y);
    if (inside >= -REACH && Math.abs(inside) < shortest - SAME_EDGE) [nearest, shortest] = [mark, Math.abs(inside)];
  }
  return nearest;
}

function showTooltip(mark, event) {
  const tooltip = byId("tooltip");
  highlight(mark, "hovered");
  tooltip.hidden = !mark;
  if (!mark) return;
  const title = mark.title ?? [layerOf(mark).title, mark.label].filter(Boolean).join(": ");
  tooltip.textContent = [title, mark.detail, `x1 y1 x2 y2: ${cornersOf(mark)}`].filter(Boolean).join("\n");
  tooltip.style.left = `${clamp(event.clientX + 14, 4, innerWidth - tooltip.offsetWidth - 4)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, innerHeight - tooltip.offsetHeight - 4)}px`;
}

function startViewer() {
  const stage = byId("stage");
  const name = (event) => showTooltip(markAt(onStage(event)), event);
  stage.addEventListener("pointerdown", name);
  stage.addEventListener("pointermove", (event) => pointers.size || name(event));
  // After a tap, the name stays to be read.
  stage.addEventListener("pointerleave", (event) => event.pointerType === "mouse" && showTooltip(null));
  addEventListener("scroll", () => showTooltip(null));
}
